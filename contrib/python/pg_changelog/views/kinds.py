"""What a plan must know of a column's type: how it compares, and how it can be indexed."""

from typing import NamedTuple

import psycopg2.extensions

from pg_changelog.views.target import Target

INTEGERS = ("int2", "int4", "int8")
FLOATS = ("float4", "float8")
_TEXTS = ("text", "varchar")
_PLAIN = (*INTEGERS, "bool", "date", "time", "timestamp", "timestamptz", "uuid", "oid", "enum")
_FIXED = (*_PLAIN, *FLOATS, "interval", "timetz", "money", "inet", "cidr", "macaddr", "pg_lsn")

# A B-tree refuses entries over 2,704 bytes. Four columns of so many characters always fit.
MOST_KEY_COLUMNS = 4
_MOST_CHARACTERS = 150


class Kind(NamedTuple):
    name: str
    """Of a built-in type, or "enum", or empty."""
    is_exact: bool
    """Equal values print the same, unlike 1.0 and 1.00."""
    is_short: bool
    """Every value fits in a B-tree."""
    is_text: bool
    is_hashable: bool

    @property
    def is_sortable(self) -> bool:
        """In a plan's own tables. A number of over 5,000 digits would break the stream table."""
        return self.is_short or self.is_text or self.name == "numeric"

    @property
    def method(self) -> str | None:
        """The index that finds equal values, and never refuses a long one."""
        if self.is_short or self.is_text:
            return "btree" if self.is_short else "spgist"
        return "hash" if self.is_hashable else None


class Kinds:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._types: dict[int, tuple[str, bool]] = {}
        self._is_bytewise = target.value("SELECT bool_and(collisdeterministic) FROM pg_collation")

    def of(self, query: str) -> list[Kind]:
        """Describes the columns of a query."""
        self._target.rows(f"{query} LIMIT 0")
        return list(map(self._kind, self._target.cursor.description or ()))

    def _kind(self, column: psycopg2.extensions.Column) -> Kind:
        name, is_hashable = self._type(column.type_code)
        is_text = name in _TEXTS and self._is_bytewise
        is_scaled = name == "numeric" and (column.precision or 65535) < 65535
        length = (column.internal_size or 0) if name in ("varchar", "bpchar") else 0
        is_padded = name == "bpchar" and length > 0 and self._is_bytewise
        return Kind(
            name,
            is_exact=name in (*_PLAIN, "bytea") or is_text or is_scaled or is_padded,
            is_short=name in _FIXED or is_scaled or 0 < length <= _MOST_CHARACTERS,
            is_text=is_text,
            is_hashable=is_hashable,
        )

    def _type(self, oid: int) -> tuple[str, bool]:
        if oid not in self._types:
            [(name, spelled)] = self._target.rows(
                """SELECT CASE WHEN typtype = 'e' THEN 'enum'
                    WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname ELSE '' END,
                format_type(oid, NULL) FROM pg_type WHERE oid = %s""",
                oid,
            )
            probe = f"SELECT hash_record_extended(ROW(NULL::{spelled}), 0)"
            self._types[oid] = name, self._target.accepts(probe)
        return self._types[oid]
