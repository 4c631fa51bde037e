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

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pg_changelog import _native
from pg_changelog._remote import is_url
from pg_changelog.lsn import parse_lsn
from pg_changelog.reader import Change, Reader, Source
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


Planner = Callable[[Table, int, int], Plan | None]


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
    _records: "_native._Records" = field(repr=False)

    def __arrow_c_schema__(self) -> object:
        return _native.records_schema(self._records)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _native.records_schema(self._records), _native.records_array(self._records)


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
    description: Table | None = None
    """The table or partition as it is afterwards, if the change says."""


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


def _flags(types: Types, before_image: bool) -> int:
    if types not in ("arrow", "delta"):
        raise ValueError(f"types is {types!r}; it must be 'arrow' or 'delta'")
    flags = _native.CHANGELOG_DELTA_TYPES if types == "delta" else 0
    return flags if before_image else flags | _native.CHANGELOG_NO_BEFORE_IMAGE


def _native_plan(plan: Plan, table: Table, types: Types) -> "_native._Plan":
    names = None if plan.names is None else tuple(plan.names)
    if names is not None and not len(set(names)) == len(names) == len(table.columns):
        raise ValueError(
            f"the plan for {table.schema}.{table.name} needs {len(table.columns)} distinct names, "
            f"not {names}"
        )
    return _flags(types, plan.before_image), parse_lsn(plan.after), names


class _Handler:
    """What the library calls while it reads."""

    def __init__(self, types: Types, planner: Planner | None) -> None:
        self.types = types
        self.planner = planner
        self.table_of = functools.lru_cache(maxsize=1024)(Table.from_bytes)
        self.events: list[Event] = []

    def plan(self, description: bytes, lsn: int, seq: int) -> "_native._Plan":
        table = self.table_of(description)
        plan = self.planner(table, lsn, seq) if self.planner else Plan()
        if plan is None:
            return _native.CHANGELOG_LEAVE_OUT, 0, None
        return _native_plan(plan, table, self.types)

    def event(self, change: Change) -> None:
        ddl = change.details or {}
        self.events.append(
            Event(
                change.lsn,
                change.seq,
                change.xid,
                change.time,
                change.context,
                ddl["action"],
                ddl["command"],
                Relation(*ddl["table"]),
                Relation(*ddl["partition"]) if ddl["partition"] else None,
                ddl["description"],
            )
        )


class Exporter:
    """Turns all tables of a reader into Arrow in one pass, joining small transactions.

    `plan(table, lsn, seq)` is called at the first change of each table or partition, and whenever
    its description changes, with that change's position. It returns None to leave the table out.
    What it raises comes out of `read`, and ends the export.
    """

    def __init__(
        self, reader: Reader, *, types: Types = "arrow", plan: Planner | None = None
    ) -> None:
        _flags(types, True)
        self._reader = reader
        self._handler = _Handler(types, plan)

    def read(self, max_bytes: int = 32 << 20) -> Chunk:
        """Reads about `max_bytes` of Arrow, or what there is. It never waits.

        It goes on to twice as much in order to end on a transaction's boundary.
        """
        handler = self._handler
        handler.events = []
        found, whole, caught_up = _native.export_chunk(max_bytes, handler, self._reader._handle)
        caught_up = caught_up and not self._reader._fetch()
        batches = [Batch(handler.table_of(each[0]), *each[1:]) for each in found]
        return Chunk(batches, handler.events, self._reader.position, whole, caught_up)

    def __iter__(self) -> Iterator[Chunk]:
        """Chunks, up to the first that has caught up."""
        while not (chunk := self.read()).caught_up:
            yield chunk
        yield chunk


def fills(table: Table, *, types: Types = "arrow", names: Sequence[str] | None = None) -> Batch:
    """One INSERT row that holds each column's fill value. It also gives a table's schema."""
    found = _native.fills(_native_plan(Plan(names), table, types), table.to_bytes())
    return Batch(table, *found[1:])


class History:
    """One table's changes, for whatever takes `__arrow_c_stream__`. Each use reads them anew.

    `table` is spelled as in SQL, such as `public.orders`; it may be left out if only one table has
    changes. The other arguments are those of `Reader` and `Plan`. A stream has one schema, so it
    fails where the table's columns change; an `Exporter` goes on there.
    """

    def __init__(
        self,
        *sources: Source,
        table: str | None = None,
        after: int | str | None = None,
        types: Types = "arrow",
        before_image: bool = True,
        exclude_columns: str | None = None,
        watch_columns: str | None = None,
    ) -> None:
        self._flags = _flags(types, before_image)
        self._open = functools.partial(
            Reader,
            *sources,
            after=after,
            tables=table,
            exclude_columns=exclude_columns,
            watch_columns=watch_columns,
        )
        if not any(map(is_url, sources)):
            self._open().close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        with self._open() as reader:
            return _native.export_stream(self._flags, reader._handle)
