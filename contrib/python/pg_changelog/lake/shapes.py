"""The columns and key that a table had from some position on, and where a history keeps them."""

import base64
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from pg_changelog import Table, Unknown, fills
from pg_changelog.lake.names import Position, free_name

_MAX_LEAVES = 8

DROPPED = 0
"""The id of a column that only old versions have."""

Key = tuple[int, ...]
"""The ids of its columns. It is empty where all columns identify a row."""


class Keys(NamedTuple):
    """Partitions may have keys of their own."""

    usual: Key
    others: Mapping[Key, Sequence[int]] = {}
    """The partitions that have each other key."""

    @property
    def each(self) -> list[Key]:
        return [self.usual, *self.others]

    @property
    def order(self) -> Key:
        """The key by which a table's files are sorted. It is empty if no partition has one."""
        return next(filter(None, self.each), ())

    def shared(self, ids: Iterable[int]) -> list[int]:
        """Those of a table's columns that help to identify a row in every partition."""
        return [id for id in ids if all(not key or id in key for key in self.each)]

    def to_json(self) -> list[list[Any]]:
        return [[key, list(parts)] for key, parts in self.others.items()]


@dataclass(frozen=True)
class Column:
    id: int
    name: str
    arrow: pa.DataType
    type: str = ""
    """The type's name in SQL."""
    stored: str = ""
    """The column of the history table that holds the values."""


@dataclass
class Shape:
    position: Position
    table: Table
    columns: tuple[Column, ...]
    unknown_fills: frozenset[int] = frozenset()
    """Columns that this shape added, and whose value in the older rows the stream does not give."""
    leaves: list[Table] = field(default_factory=list)
    """The latest description of each leaf. Comparing one shows whether a fill was forgotten."""
    time: datetime | None = None
    """Of its commit, if a DDL change has brought it, and so no row may tell that."""
    follows_drop: bool = False
    """The table's id is that of the shape before, but its columns' ids may mean others."""
    leaf_keys: dict[int, Key] | None = field(default_factory=dict)
    """The key of each partition that has had rows in this shape. Older releases did not note it."""

    @classmethod
    def describe(
        cls, table: Table, names: Sequence[str], position: Position, earlier: "Shape | None" = None
    ) -> "Shape":
        types = _fills(table, names).schema.types
        columns = tuple(
            Column(column.id, name, arrow, column.type.name)
            for column, name, arrow in zip(table.columns, names, types, strict=False)
        )
        return cls(position, table, columns, _unknown_fills(earlier, table), [table])

    @property
    def table_id(self) -> int:
        return self.table.id

    @property
    def key(self) -> Key:
        return _key(self.table)

    @property
    def keys(self) -> Keys:
        by_key = _by_key(self.leaf_keys or {})
        return Keys(self.key, {key: parts for key, parts in by_key.items() if key != self.key})

    def fits(self, table: Table, names: Sequence[str]) -> bool:
        own, key = [column.name for column in self.columns], self.key
        if self.leaf_keys is not None and table.leaf.id != table.id:
            key = self.leaf_keys.get(table.leaf.id, _key(table))
        return _outline(self.table) == _outline(table) and own == list(names) and key == _key(table)

    def note_key(self, table: Table) -> None:
        if self.leaf_keys is not None and table.leaf.id != table.id:
            self.leaf_keys[table.leaf.id] = _key(table)

    def continues(self, table_id: int) -> bool:
        """Whether its columns' ids mean the same as in that table."""
        return self.table_id == table_id and not self.follows_drop

    def fill_row(self) -> pa.RecordBatch:
        return _fills(self.table, [column.name for column in self.columns])

    def fills(self, column: Column) -> bool:
        """Whether a column that this shape adds is anything but NULL in the older rows."""
        own = self.table.columns[self.columns.index(column)]
        return column.id in self.unknown_fills or own.fill is not None

    def add_leaf(self, table: Table, earlier: "Shape | None") -> None:
        """Adds a description that fits this shape. It may supply a fill that was unknown."""
        if table not in self.leaves:
            others = [each for each in self.leaves if each.leaf.id != table.leaf.id]
            self.leaves = [*others, table][-_MAX_LEAVES:]
        if self.unknown_fills and earlier and earlier.leaves:
            unknown = _unknown_fills(earlier, table)
            if unknown < self.unknown_fills and _key(table) == self.key:
                self.table, self.unknown_fills = table, unknown

    def to_json(self) -> dict[str, Any]:
        return {
            "lsn": self.position[0],
            "seq": self.position[1],
            "table_id": self.table_id,
            "key": self.key,
            "columns": [
                {"id": c.id, "name": c.name, "type": c.type, "stored": c.stored}
                for c in self.columns
            ],
            "unknown_fills": sorted(self.unknown_fills),
            "description": _encode(self.table),
            "witnesses": list(map(_encode, self.leaves)),
            **({"time": self.time.isoformat()} if self.time else {}),
            **({"follows_drop": True} if self.follows_drop else {}),
            **({"leaf_keys": [*_by_key(self.leaf_keys).items()]} if self.leaf_keys else {}),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Shape":
        names = [column["name"] for column in stored["columns"]]
        shape = cls.describe(_decode(stored["description"]), names, (stored["lsn"], stored["seq"]))
        shape.columns = tuple(
            dataclasses.replace(column, stored=each["stored"])
            for column, each in zip(shape.columns, stored["columns"], strict=True)
        )
        shape.unknown_fills = frozenset(stored["unknown_fills"])
        shape.leaves = list(map(_decode, stored["witnesses"]))
        shape.time = datetime.fromisoformat(stored["time"]) if "time" in stored else None
        shape.follows_drop = stored.get("follows_drop", False)
        by_key = stored.get("leaf_keys", ())
        shape.leaf_keys = {leaf: tuple(key) for key, leaves in by_key for leaf in leaves} or None
        return shape


def _key(table: Table) -> Key:
    return tuple(column.id for column in table.key)


def _by_key(leaf_keys: Mapping[int, Key]) -> dict[Key, list[int]]:
    found: dict[Key, list[int]] = {}
    for leaf, key in sorted(leaf_keys.items()):
        found.setdefault(key, []).append(leaf)
    return found


def follow(
    columns: Sequence[Column], table_id: int, shape: Shape, keeps_dropped: bool
) -> tuple[list[Column], list[int | None]]:
    """Returns the columns that rows have in the next shape, and each one's place in `columns`.

    Columns are matched by id, or by name if the shape is of another table.
    """
    by_id = shape.continues(table_id)
    old = {(c.id if by_id else c.name): n for n, c in enumerate(columns) if c.id != DROPPED}
    origins = [old.get(column.id if by_id else column.name) for column in shape.columns]
    following = list(shape.columns)
    for n in sorted(set(range(len(columns))) - set(origins)) if keeps_dropped else ():
        name = free_name(columns[n].name, {each.name.lower() for each in following})
        following.append(dataclasses.replace(columns[n], id=DROPPED, name=name, stored=""))
        origins.append(n)
    return following, origins


def _fills(table: Table, names: Sequence[str]) -> pa.RecordBatch:
    return pa.record_batch(fills(table, types="delta", names=names))


def _outline(table: Table) -> object:
    columns = [(c.id, c.name, c.type, c.base_type, c.element_type) for c in table.columns]
    return table.id, columns


def _unknown_fills(earlier: Shape | None, table: Table) -> frozenset[int]:
    if not earlier or earlier.table_id != table.id:
        return frozenset()
    unknown_by_leaf = (
        frozenset(
            difference.after.id
            for difference in leaf.diff(table)
            if difference.kind == "column_added"
            and difference.after
            and difference.fill is Unknown.UNKNOWN
        )
        for leaf in (earlier.table, *earlier.leaves)
    )
    return frozenset.intersection(*unknown_by_leaf)


def _encode(table: Table) -> str:
    return base64.b64encode(table.to_bytes()).decode()


def _decode(text: str) -> Table:
    return Table.from_bytes(base64.b64decode(text))


def holds(wide: pa.DataType, narrow: pa.DataType) -> bool:
    """Whether every value of one type is a value of the other, and prints the same there."""
    if pa.types.is_integer(wide) and pa.types.is_integer(narrow):
        return bool(wide.bit_width >= narrow.bit_width)
    if pa.types.is_decimal(wide) and pa.types.is_decimal(narrow):
        return bool(wide.scale == narrow.scale and wide.precision >= narrow.precision)
    return bool(wide == narrow)


def renamed(shape: Shape, last: Shape, stored: Iterable[str]) -> dict[str, str]:
    """Maps the history's columns to their new names, where a source's column was renamed.

    One whose new name stays taken is left out.
    """
    before = {column.id: column for column in last.columns if shape.continues(last.table_id)}
    found = {
        old.stored: column.name
        for column in shape.columns
        if (old := before.get(column.id)) and old.name != column.name
    }
    while True:
        taken = {name.lower() for name in stored if name not in found}
        free = {old: new for old, new in found.items() if new.lower() not in taken}
        if free == found:
            return found
        found = free


def place(
    shape: Shape, earlier: Sequence[Shape], stored: dict[str, pa.DataType], renames: Iterable[str]
) -> Shape:
    """Assigns each column to one of the history's, adding or widening one in `stored` if needed.

    `renames` are the history's columns that were just renamed for this shape.
    """
    owners = {column.stored: column.name for each in earlier for column in each.columns}
    places: dict[str, list[str]] = {}
    for own, owner in (owners | {name: name for name in renames}).items():
        places.setdefault(owner, []).append(own)
    # A name in `stored` that no shape uses was added for rows that were never committed.
    unused = stored.keys() - owners.keys()
    taken = {name.lower() for name in stored.keys() - unused}
    columns = []
    for column in shape.columns:
        name = _first_fit(column, places.get(column.name, []), stored)
        while name is None:
            candidate = free_name(column.name, taken)
            taken.add(candidate.lower())
            twins = [each for each in unused if each.lower() == candidate.lower()]
            name = _first_fit(column, twins, stored) if twins else candidate
        if name not in stored or not holds(stored[name], column.arrow):
            stored[name] = column.arrow
        columns.append(dataclasses.replace(column, stored=name))
    return dataclasses.replace(shape, columns=tuple(columns))


def _first_fit(column: Column, names: Sequence[str], stored: dict[str, pa.DataType]) -> str | None:
    fitting = (n for n in names if holds(stored[n], column.arrow) or holds(column.arrow, stored[n]))
    return next(fitting, None)
