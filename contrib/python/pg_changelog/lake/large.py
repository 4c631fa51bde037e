"""Keeps large values out of DuckDB, which would hold thousands of them at once.

A token stands in for each: the value's beginning, its hash, its length and a mark. So equal values
have equal tokens, and tokens sort much as their values do. The values wait in a temporary file.
"""

import hashlib
import os
import sqlite3
import weakref
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.engine import Connection, execute
from pg_changelog.lake.rows import GROUP_BYTES

_LARGE_BYTES = 4096
_HEAD_BYTES = 32
_LENGTH_DIGITS = 10
_BATCH_ROWS = 2048


class LargeValues:
    def __init__(self) -> None:
        self._mark = os.urandom(12).hex().encode()
        self._store: sqlite3.Connection | None = None

    def __bool__(self) -> bool:
        return self._store is not None

    def hide(self, table: pa.Table, names: Collection[str]) -> pa.Table:
        """Puts tokens into these columns."""
        for n, field in enumerate(table.schema):
            if field.name in names and _has_bytes(field.type):
                column = table.column(n)
                if (pc.max(pc.binary_length(column)).as_py() or 0) >= _LARGE_BYTES:
                    table = table.set_column(n, field, self._hide(column.combine_chunks()))
        return table

    def _hide(self, column: pa.Array) -> pa.Array:
        if not self._store:
            self._store = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._store.close)
            self._store.execute("PRAGMA journal_mode = OFF")
            self._store.execute("CREATE TABLE large (token BLOB PRIMARY KEY, value BLOB)")
        is_large = pc.greater_equal(pc.binary_length(column), _LARGE_BYTES).fill_null(False)
        values = column.filter(is_large).cast(pa.binary()).to_pylist()
        tokens = [self._token(value, pa.types.is_string(column.type)) for value in values]
        pairs = zip(tokens, values, strict=True)
        self._store.executemany("INSERT OR IGNORE INTO large VALUES (?, ?)", pairs)
        return pc.replace_with_mask(column, is_large, pa.array(tokens).cast(column.type))

    def _token(self, value: bytes, is_text: bool) -> bytes:
        head = value[:_HEAD_BYTES]
        head = head.decode(errors="ignore").encode() if is_text else head
        rest = f"{hashlib.sha256(value).hexdigest()[:40]}{len(value):0{_LENGTH_DIGITS}}"
        return head + rest.encode() + self._mark

    def fetch(self, connection: Connection, query: str) -> Iterator[pa.RecordBatch]:
        """Yields a query's rows with their values back, also those in structs, in small batches."""
        for batch in connection.sql(query).to_arrow_reader(_BATCH_ROWS):
            yield from self._restore(batch) if self else [batch]

    def _restore(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        size = sum(map(self._hidden_bytes, batch.columns))
        if size > GROUP_BYTES and batch.num_rows > 1:
            yield from self._restore(batch.slice(0, batch.num_rows // 2))
            yield from self._restore(batch.slice(batch.num_rows // 2))
        else:
            columns = list(map(self._reveal, batch.columns)) if size else batch.columns
            yield pa.record_batch(columns, schema=batch.schema)

    def _find(self, column: pa.Array) -> Iterator[tuple[pa.Array, list[bytes], bool]]:
        """Yields a mask, the tokens there, and whether they were printed as bytea is."""
        for is_hex in (False, True) if _has_bytes(column.type) else ():
            mark = self._mark.hex() if is_hex else self._mark.decode()
            mask = pc.ends_with(column, mark).fill_null(False)
            if tokens := column.filter(mask).cast(pa.binary()).to_pylist():
                yield mask, [bytes.fromhex(t[2:].decode()) if is_hex else t for t in tokens], is_hex

    def _hidden_bytes(self, column: pa.Array) -> int:
        if pa.types.is_struct(column.type):
            return sum(map(self._hidden_bytes, column.flatten()))
        digits = slice(-len(self._mark) - _LENGTH_DIGITS, -len(self._mark))
        return sum(int(token[digits]) for _, tokens, _ in self._find(column) for token in tokens)

    def _reveal(self, column: pa.Array) -> pa.Array:
        if pa.types.is_struct(column.type):
            members = list(map(self._reveal, column.flatten()))
            return pa.StructArray.from_arrays(members, fields=column.type, mask=column.is_null())
        for mask, tokens, is_hex in list(self._find(column)):
            assert self._store
            query = "SELECT value FROM large WHERE token = ?"
            values = [self._store.execute(query, [token]).fetchone()[0] for token in tokens]
            values = [rb"\x" + value.hex().encode() for value in values] if is_hex else values
            column = pc.replace_with_mask(column, mask, pa.array(values).cast(column.type))
        return column

    def pages(self, connection: Connection, relation: str, order: str = "") -> Iterator[str]:
        """Yields what follows FROM, for one part of the rows after another, with their values."""
        ordered = f"{relation} ORDER BY {order}" if order else relation
        if not self:
            yield ordered
            return
        execute(connection, f"CREATE OR REPLACE TABLE pages AS FROM {ordered}")
        # A connection has one open result, and the caller needs this connection.
        with _beside(connection) as other:
            for batch in self.fetch(other, "FROM pages"):
                connection.execute("CREATE OR REPLACE TABLE page AS FROM pages LIMIT 0")
                connection.from_arrow(batch).insert_into("page")
                yield "page"


def _has_bytes(type: pa.DataType) -> bool:
    return bool(pa.types.is_string(type) or pa.types.is_binary(type))


@contextmanager
def _beside(connection: Connection) -> Iterator[Connection]:
    [(database,)] = connection.execute("SELECT current_database()").fetchall()
    with closing(connection.cursor()) as other:
        yield other.execute(f"USE {database}")
