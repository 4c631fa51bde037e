"""Changes as Arrow record batches, in history form.

A batch has the table's columns, all nullable, and then `HISTORY_COLUMNS`:

| Column            | Type               | Holds                                                  |
|-------------------|--------------------|--------------------------------------------------------|
| _change_type      | string             | INSERT, UPDATE_BEFORE, UPDATE_AFTER, DELETE, TRUNCATE  |
| _commit_timestamp | timestamp[us, UTC] |                                                        |
| _commit_version   | int64              | The transaction's end LSN                              |
| _sequence         | int64              | Index in the transaction; an update's rows share it    |
| _xid              | int64              |                                                        |
| _changed_columns  | list<string>       | On both rows of an update; otherwise null              |
| _unknown_columns  | list<string>       | Columns that are null only because they were not sent; |
|                   |                    | null if none. On UPDATE_AFTER: those left untouched    |
| _context          | string             | The transaction's context as JSON, or null             |
| _rescued          | string             | JSON {column: text} of values that do not fit, or null |
| _partition_id     | int64              | The leaf's OID; null for the table itself              |
| _truncate_reason  | string             | snapshot or rewrite where a reload begins, or null     |

Rows are in the order of their positions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pg_changelog import _native
from pg_changelog.reader import Reader, Source
from pg_changelog.table import Relation, Table

HISTORY_COLUMNS = (
    "_change_type",
    "_commit_timestamp",
    "_commit_version",
    "_sequence",
    "_xid",
    "_changed_columns",
    "_unknown_columns",
    "_context",
    "_rescued",
    "_partition_id",
    "_truncate_reason",
)

Types = Literal["arrow", "delta"]
"""`delta` gives time and uuid as strings, so that Delta Lake can store every column."""


@dataclass(frozen=True)
class Plan:
    """How to export a table, for as long as its description stays the same."""

    names: Sequence[str] | None = None
    """A name for each column, also used in the column lists and `_rescued`. None keeps them."""
    after: int = 0
    """Leave out transactions that end at or before this LSN."""
    before_image: bool = True
    """If false, UPDATE_BEFORE appears only where the key changed, or the table has no key."""


@dataclass(frozen=True)
class Batch:
    """Rows of one table with one shape. `pyarrow.record_batch(batch)` takes them without a copy."""

    table: Table
    """The description of the first row. Later rows may be of other partitions."""
    lsn: int
    seq: int
    """With `lsn`, the position of the first row."""
    last_lsn: int
    num_rows: int
    nbytes: int
    _rows: _native.Rows

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema()

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._rows.schema(), self._rows.array()


@dataclass(frozen=True)
class Event:
    """DDL on a table, or on one of its partitions."""

    lsn: int
    seq: int
    xid: int
    time: datetime | None
    context: str | None
    action: str
    """create, alter, drop, attach or detach."""
    command: str
    table: Relation
    partition: Relation | None


@dataclass(frozen=True)
class Chunk:
    batches: list[Batch]
    """In the order of their first rows. Those of one table do not overlap."""
    events: list[Event]
    position: int
    """Every transaction that ends at or before this LSN is whole in this chunk or earlier ones."""
    whole: bool
    """False if it ends inside a transaction, whose rows have a `_commit_version` > `position`."""
    caught_up: bool
    """There was nothing more to read."""


class Exporter:
    """Turns all tables of a reader into Arrow in one pass, joining small transactions.

    `plan(table, lsn, seq)` is called at the first change of each table, and whenever its
    description changes, with that change's position. It returns None to leave the table out.
    What it raises comes out of `read`, and ends the export.
    """

    def __init__(
        self,
        reader: Reader,
        *,
        types: Types = "arrow",
        plan: Callable[[Table, int, int], Plan | None] | None = None,
    ) -> None:
        self._reader = reader

    def read(self, max_bytes: int = 32 << 20) -> Chunk:
        """Reads about `max_bytes` of Arrow, or what there is. It never waits.

        It goes on to twice as much in order to end on a transaction's boundary.
        """
        raise NotImplementedError


def fills(table: Table, *, types: Types = "arrow", names: Sequence[str] | None = None) -> Batch:
    """One INSERT row that holds each column's fill value. It also gives a table's schema."""
    raise NotImplementedError


class History:
    """One table's changes, for whatever takes `__arrow_c_stream__`. Each use reads them anew."""

    def __init__(self, *sources: Source, table: str) -> None:
        self._sources = sources
