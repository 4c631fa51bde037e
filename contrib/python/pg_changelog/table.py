"""Descriptions of tables, and the differences between them."""

import enum
from dataclasses import dataclass, field
from typing import Literal, get_args

from pg_changelog import _native

_NOT_NULL, _GENERATED = 1, 2
_IDENTITIES = {"d": "default", "n": "nothing", "f": "full", "i": "index"}

DifferenceKind = Literal[
    "table_replaced",
    "table_renamed",
    "key_changed",
    "column_dropped",
    "column_renamed",
    "column_retyped",
    "column_added",
]
_DIFFERENCE_KINDS: tuple[DifferenceKind, ...] = get_args(DifferenceKind)


class Unknown(enum.Enum):
    """A value that the stream does not give. It is never SQL NULL, which is None."""

    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Relation:
    """`id` is the OID, which survives renames and rewrites."""

    id: int
    schema: str
    name: str


@dataclass(frozen=True)
class Type:
    """`name` is as SQL spells it, such as `numeric(12,2)`; `modifier` is the typmod, or -1."""

    oid: int
    name: str
    modifier: int


@dataclass(frozen=True)
class Column:
    id: int
    """The attribute number. It survives renames and is never reused."""
    name: str
    type: Type
    base_type: Type
    """Beneath all domains."""
    element_type: Type | None
    not_null: bool
    generated: bool
    fill: str | None | Unknown
    """The text of the value that rows older than the column hold; see also `Difference.fill`."""


@dataclass(frozen=True)
class Difference:
    kind: DifferenceKind
    before: Column | None
    after: Column | None
    fill: str | None | Unknown
    """For an added column, what the existing rows hold. A rewrite makes PostgreSQL forget it."""


@dataclass(frozen=True)
class Table:
    """One description of a table. After DDL, changes come with a new one."""

    id: int
    schema: str
    name: str
    leaf: Relation
    """The partition that stores the rows, or the table itself."""
    root: Relation
    partitioned: bool
    identity: str
    """The leaf's replica identity: default, nothing, full or index."""
    columns: tuple[Column, ...]
    key: tuple[Column, ...]
    """The replica identity's columns or, under full and nothing, the primary key's, if any."""
    primary_key: tuple[Column, ...]
    _stored: bytes = field(repr=False)

    def to_bytes(self) -> bytes:
        """A form to store, which later versions can read."""
        return self._stored

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Table":
        relations, partitioned, identity, described, key, primary_key = _native.describe(stored)
        columns = tuple(
            Column(
                number,
                name,
                Type(*declared),
                Type(*base),
                Type(*element) if element[0] else None,
                bool(flags & _NOT_NULL),
                bool(flags & _GENERATED),
                _fill(*fill),
            )
            for number, name, flags, fill, (declared, base, element) in described
        )
        return cls(
            *relations[0],
            Relation(*relations[1]),
            Relation(*relations[2]),
            partitioned,
            _IDENTITIES[identity],
            columns,
            tuple(columns[index] for index in key),
            tuple(columns[index] for index in primary_key),
            stored,
        )

    def diff(self, later: "Table") -> list[Difference]:
        """What changed from this description to a later one of the same id or name."""
        before = {column.id: column for column in self.columns}
        after = {column.id: column for column in later.columns}
        return [
            Difference(_DIFFERENCE_KINDS[kind], before.get(old), after.get(new), _fill(*fill))
            for kind, old, new, fill in _native.diff(self._stored, later._stored)
        ]


def _fill(known: bool, text: str | None) -> str | None | Unknown:
    return text if known else Unknown.UNKNOWN
