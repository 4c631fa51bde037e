"""Applies a history's changes in DuckDB by the rules of formats/apply.md, shape by shape."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog import format_lsn
from pg_changelog._selection import columns_named
from pg_changelog.lake import cells, matching, rows, shapes, timeline
from pg_changelog.lake.engine import Connection, connect, execute, literal
from pg_changelog.lake.errors import RELOAD_HINT, REPAIR_HINT, Unreplayable
from pg_changelog.lake.gaps import Gap, Truncates
from pg_changelog.lake.history import History
from pg_changelog.lake.large import LargeValues
from pg_changelog.lake.names import Position
from pg_changelog.lake.shapes import DROPPED, Column, Key, Keys, Shape

LIVE = "(FROM state WHERE end_version IS NULL)"

# The order of history rows that share a position. Those that sync made come first.
RANK = """CASE WHEN _change_type = 'TRUNCATE' AND _partition_id IS NULL THEN 0
    WHEN _change_type = 'INSERT' AND _truncate_reason IS NOT NULL THEN 1
    WHEN _change_type IN ('INSERT', 'UPDATE_AFTER') THEN 3 ELSE 2 END"""


class Replay:
    """The table `state` has a row for each version of a source row, with its cells and:

    | row_id             | Set on rows that were loaded from an [auto_cdc] table           |
    | part               | The partition's id                                              |
    | version, time      | Of the change that wrote it                                     |
    | started, ended     | Its life, in terms of the column `axis`                         |
    | end_version        | NULL while it is live; ended versions stay if `keeps_versions`  |
    | is_quiet           | The update's bitmap shows neither the key nor a `tracked` column |

    Large values in the cells are tokens of `large`. `fetch` gives them back.
    """

    shape: Shape
    truncates: Truncates
    """Those that `run` has come across."""

    def __init__(
        self,
        connection: Connection,
        history: History,
        *,
        keeps_versions: bool = False,
        axis: str = "_commit_version",
        tracked: Sequence[str] | None = None,
        skips_idle_updates: bool = False,
        left_out: Collection[int | None] = (),
        bears_gaps: bool = False,
    ) -> None:
        self.connection = connection
        self.large = LargeValues()
        self._history = history
        self._keeps_versions = keeps_versions
        self._axis = axis
        self._tracked = tracked
        self._left_out = left_out
        self._skips_idle_updates = skips_idle_updates
        self._bears_gaps = bears_gaps
        self.open_gaps: dict[int | None, str] = {}
        """If it `bears_gaps`: by partition, why its rows are not all there."""
        self.closed_gap: str | None = None
        """Why changes before some truncate are missing, if they are."""
        self._table_id = 0
        self.latest_time: datetime | None = None
        """If `axis` is the commit time, new versions start later than this."""
        self.columns: list[Column] = []
        self.reset(0, [])

    def reset(self, table_id: int, columns: Sequence[Column]) -> None:
        """Empties the state, and gives it these columns."""
        self._table_id, self.columns = table_id, list(columns)
        axis = "BIGINT" if self._axis == "_commit_version" else "TIMESTAMPTZ"
        types = cells.sql_types(self.connection, columns)
        self.connection.execute(
            f"""CREATE OR REPLACE TABLE state (row_id BIGINT, part BIGINT, version BIGINT,
            time TIMESTAMPTZ, started {axis}, ended {axis}, end_version BIGINT, is_quiet BOOLEAN
            {"".join(f", c{n} STRUCT(v {type}, r VARCHAR)" for n, type in enumerate(types))})"""
        )

    def run(self, until: Position, first: Position = (0, 0), *, skips: bool = True) -> None:
        """Applies the changes from `first` on; if it `skips`, only from the last truncate."""
        self.truncates = Truncates(self._history.scan(Truncates.COLUMNS, first, until))
        first = self.truncates.last.get(None, first) if skips else first
        self._check_gaps(first, until)
        if self._is_by_time:
            timeline.load(self.connection, self._history, first, until)
            timeline.straighten(self.connection, self.latest_time)
        for shape, start, end in self._history.spans(first, until):
            self.convert(shape)
            self._end_dropped_values(shape.position, until)
            self._apply(max(start, shape.position), end)

    @property
    def _is_by_time(self) -> bool:
        return self._keeps_versions and self._axis == "_commit_timestamp"

    def rows(self) -> pa.RecordBatchReader:
        """Returns the live rows."""
        own = map(rows.OWN.field, ("_unknown_columns", "_rescued", "_partition_id"))
        query = f"SELECT {cells.unpack(self.columns)}, part AS _partition_id FROM {LIVE}"
        return self.fetch(query, pa.schema([*self.fields, *own]))

    def fetch(self, query: str, schema: pa.Schema) -> pa.RecordBatchReader:
        reader = self.large.fetch(self.connection, query)
        return pa.RecordBatchReader.from_batches(schema, (rows.conform(b, schema) for b in reader))

    @property
    def fields(self) -> list[pa.Field]:
        return [pa.field(column.name, column.arrow) for column in self.columns]

    def key_of(self, key: Key) -> list[int]:
        """Returns the numbers of the cells with these column ids, or all for an empty key."""
        ids = [column.id for column in self.columns]
        return [ids.index(id) for id in key] or [n for n, id in enumerate(ids) if id != DROPPED]

    def key(self, keys: Keys, part: str = "part") -> str:
        """SQL for a row's identity, by the key of its partition."""
        return _by_partition(keys, lambda key: cells.key(self.key_of(key), part))

    def tracked_cells(self) -> list[int]:
        """If a name matches no column, all are tracked, so that a typo loses no version."""
        names = [column.name for column in self.columns]
        if self._tracked is None or self.untrackable():
            return list(range(len(names)))
        found = {name for written in self._tracked for name in columns_named(written, names)}
        return sorted(map(names.index, found))

    def untrackable(self) -> tuple[str, str] | None:
        """Returns the first entry of `tracked` that names no column, and the reason."""
        for written in self._tracked or ():
            try:
                columns_named(written, [c.name for c in self.columns if c.id != DROPPED])
            except ValueError as error:
                return written, str(error)
        return None

    def load(
        self,
        batches: Iterable[pa.RecordBatch],
        names: Sequence[str | None],
        statement: str,
        whole: Collection[int] = (),
    ) -> None:
        """Runs `statement` over the batches, as `incoming`. Cell N is read from `names[N]`.

        The cells in `whole` keep their large values.
        """

        @cache
        def packed(is_plain: bool) -> str:
            types = cells.sql_types(self.connection, self.columns) if not all(names) else []
            each = (
                cells.pack(f"v{n}", column.name, "raw", is_plain) if name else cells.null(types[n])
                for n, (column, name) in enumerate(zip(self.columns, names, strict=True))
            )
            return "".join(f", {cell} AS c{n}" for n, cell in enumerate(each))

        places = {name: n for n, name in enumerate(names) if name}
        for group in rows.groups(batches):
            # Columns are numbered, since DuckDB would confuse names that differ only in case.
            fields = [
                pa.field(f"v{places[f.name]}", self.columns[places[f.name]].arrow)
                if f.name in places
                else f
                for f in group.schema
            ]
            renamed = group.rename_columns([field.name for field in fields])
            hidden = {f"v{n}" for n in places.values() if n not in whole}
            raw = self.large.hide(renamed.cast(pa.schema(fields)), hidden)
            self.connection.register("raw", raw)
            is_plain = raw["_unknown_columns"].null_count == raw["_rescued"].null_count == len(raw)
            incoming = f"SELECT *, _partition_id AS part {packed(is_plain)} FROM raw"
            execute(self.connection, f"WITH incoming AS ({incoming}) {statement}")
            self.connection.unregister("raw")

    @property
    def cell_list(self) -> str:
        return "".join(f", c{n}" for n in range(len(self.columns)))

    def changes(self, first: Position, last: Position) -> Iterator[pa.RecordBatch]:
        stored = [column.stored for column in self.shape.columns]
        own = [name for name in rows.OWN.names if name not in ("_xid", "_context")]
        for batch in self._history.scan([*stored, *own], first, last):
            if self._skips_idle_updates:
                counts = pc.list_value_length(batch["_changed_columns"])
                batch = batch.filter(pc.not_equal(counts, 0).fill_null(True))
            yield rows.without(batch, self._left_out)

    def convert(self, shape: Shape) -> None:
        """Converts the state to a shape, matching columns by id, or by name for another table."""
        same_table = shape.continues(self._table_id)
        columns, origins = shapes.follow(self.columns, self._table_id, shape, self._keeps_versions)
        types = [column.arrow for column in columns]
        if origins != list(range(len(self.columns))) or types != [c.arrow for c in self.columns]:
            self._move_cells(shape, columns, origins, same_table)
        self.shape, self._table_id, self.columns = shape, shape.table_id, columns

    def _move_cells(
        self, shape: Shape, columns: list[Column], origins: list[int | None], same_table: bool
    ) -> None:
        old_types = cells.sql_types(self.connection, self.columns)
        new_types = cells.sql_types(self.connection, columns)
        selected = ""
        for n, (column, origin) in enumerate(zip(columns, origins, strict=True)):
            if origin is not None:
                if self.large and old_types[origin] != new_types[n]:
                    self._reveal(origin)
                cell = cells.retype(f"c{origin}", old_types[origin], new_types[n])
            elif not same_table:
                cell = cells.null(new_types[n])
            elif column.id in shape.unknown_fills:
                cell = cells.unknown(new_types[n])
            else:
                cell = cells.pack(f"v{n}", column.name, "fill")
            selected += f", {cell} AS c{n}"
        fill = shape.fill_row()
        numbered = [f"v{n}" for n in range(len(shape.columns))]
        fill = fill.rename_columns([*numbered, *fill.schema.names[len(numbered) :]])
        self.connection.register("fill", self.large.hide(pa.table(fill), numbered))
        execute(
            self.connection,
            f"""CREATE OR REPLACE TABLE state AS SELECT row_id, part, version, time, started, ended,
            end_version, is_quiet {selected} FROM state, fill""",
        )
        self.connection.unregister("fill")

    def _reveal(self, n: int) -> None:
        """Puts the large values of a cell back, for a cast."""
        cell = f"(SELECT rowid AS place, c{n} AS cell FROM state WHERE c{n} IS NOT NULL)"
        for page in self.large.pages(self.connection, cell):
            update = f"UPDATE state SET c{n} = cell FROM {page} WHERE state.rowid = place"
            execute(self.connection, update)

    def _end_dropped_values(self, position: Position, until: Position) -> None:
        """Sets dropped columns to NULL in live rows, since an excluded one may hold secrets."""
        connection = self.connection
        types = cells.sql_types(connection, self.columns)
        nulls = {
            f"c{n}": cells.null(types[n]) for n, c in enumerate(self.columns) if c.id == DROPPED
        }
        differs = ", ".join(f"{cell} IS DISTINCT FROM {null}" for cell, null in nulls.items())
        holds = f"end_version IS NULL AND list_bool_or([{differs}])"
        if not nulls or not execute(connection, f"FROM state WHERE {holds} LIMIT 1").fetchall():
            return
        stamp = self._history.first_change(position, until)
        when = f"TRY_CAST({literal(str(stamp.time))} AS TIMESTAMPTZ)"
        point = str(stamp.lsn)
        if self._is_by_time:
            point = f"coalesce((SELECT time FROM commits WHERE version = {stamp.lsn}), {when})"
        version, point = f"greatest(version, {stamp.lsn})", f"greatest(started, {point})"
        execute(
            connection,
            f"""CREATE OR REPLACE TABLE state AS FROM state WHERE NOT ({holds})
            UNION ALL
            SELECT * REPLACE ({version} AS end_version, {point} AS ended) FROM state WHERE {holds}
            UNION ALL
            SELECT * REPLACE (NULL AS row_id, {version} AS version, {point} AS started,
                if(version < {stamp.lsn}, {when}, time) AS time, false AS is_quiet,
                {", ".join(f"{null} AS {cell}" for cell, null in nulls.items())})
            FROM (FROM state WHERE {holds})""",
        )

    def _check_gaps(self, first: Position, until: Position) -> None:
        for gap in sorted(self._history.gaps, key=lambda gap: gap.position):
            if not first <= gap.position <= until or (gap.part and gap.part in self._left_out):
                continue
            since = format_lsn(gap.position[0])
            lack = f"the history of {self._history.name} lacks rows from {since} on"
            if not self.truncates.close(gap):
                self._meet(gap, f"{lack}: {gap.cause}", REPAIR_HINT if gap.part else RELOAD_HINT)
            elif not gap.part:
                self.closed_gap = f"{lack}: {gap.cause}"

    def _meet(self, gap: Gap, message: str, hint: str) -> None:
        if not self._bears_gaps:
            raise Unreplayable(message, hint)
        self.open_gaps[gap.part] = gap.cause

    def _check_matches(self, first: Position) -> None:
        """A change that does not identify its row is left out, and its rows must go later."""
        truncates = self.truncates.since(first)
        for part, lsn, is_closed in matching.drop_unmatchable(self.connection, truncates):
            message = (
                f"the change to {self._history.name} at {format_lsn(lsn)} does not say which row "
                "it was for"
            )
            if is_closed:
                self.closed_gap = message
            else:
                fix = "REPLICA IDENTITY FULL, or a primary key that is not deferrable"
                self._meet(
                    Gap((lsn, 0), message, part),
                    message,
                    f"{REPAIR_HINT}; to spare that, give it {fix}",
                )

    def _apply(self, first: Position, last: Position) -> None:
        connection, keys = self.connection, self.shape.keys
        self._gather(first, last, {n for key in keys.each for n in self.key_of(key)})
        unique = self.key_of(keys.usual) if keys.usual else []
        if not keys.others and matching.only_inserts(connection, unique):
            inserts = "SELECT * EXCLUDE (kind, seq, rank) FROM work WHERE kind = 'INSERT'"
            execute(connection, f"INSERT INTO state {inserts}; DROP TABLE work")
            return
        has_key = _by_partition(keys, lambda key: str(bool(key)))
        matching.order_events(connection, self.key(keys), has_key, len(self.columns))
        self._check_matches(first)
        matching.link_events(connection)
        carried = self._unsent_cells() if matching.find_chains(connection) else []
        execute(
            connection,
            f"""INSERT INTO state SELECT * EXCLUDE (kind, seq, rank, n)
            FROM ({matching.ended_versions(carried)})
            WHERE end_version IS NULL OR {self._keeps_versions}""",
        )
        connection.execute("DROP TABLE work; DROP TABLE events; DROP TABLE links; DROP TABLE ends")

    def _gather(self, first: Position, last: Position, key: Collection[int]) -> None:
        """Fills the table `work` with the live rows, which leave `state`, and the changes."""
        seeds = f"SELECT 'SEED' AS kind, 0::BIGINT AS seq, 0 AS rank, * FROM {LIVE}"
        execute(self.connection, f"CREATE OR REPLACE TABLE work AS {seeds}")
        execute(
            self.connection,
            "CREATE OR REPLACE TABLE state AS FROM state WHERE end_version IS NOT NULL",
        )
        watched = ", ".join(literal(self.columns[n].name) for n in {*key, *self.tracked_cells()})
        self.load(
            self.changes(first, last),
            [column.stored for column in self.columns],
            f"""INSERT INTO work SELECT _change_type, _sequence, {RANK}, NULL, part,
                _commit_version, _commit_timestamp, {self._axis}, NULL, NULL,
                coalesce(NOT list_has_any(_changed_columns, [{watched}]::VARCHAR[]), false)
                {self.cell_list}
            FROM incoming""",
        )
        if self._is_by_time:
            execute(
                self.connection,
                """UPDATE work SET started = commits.time FROM commits
                WHERE kind <> 'SEED' AND work.version = commits.version""",
            )

    def _unsent_cells(self) -> list[int]:
        unsent = ", ".join(f"bool_or(c{n} IS NULL)" for n in range(len(self.columns)))
        query = f"SELECT {unsent} FROM work WHERE kind = 'UPDATE_AFTER'"
        return [n for n, has in enumerate(execute(self.connection, query).fetchall()[0]) if has]


def _by_partition(keys: Keys, sql: Callable[[Key], str]) -> str:
    cases = "".join(
        f"WHEN list_contains({list(parts)}::BIGINT[], part) THEN {sql(key)} "
        for key, parts in keys.others.items()
    )
    return f"CASE {cases} ELSE {sql(keys.usual)} END" if cases else sql(keys.usual)


@contextmanager
def replayed(
    history: History,
    until: Position,
    left_out: Collection[int | None] = (),
    *,
    bears_gaps: bool = False,
) -> Iterator[Replay]:
    """Yields the table as it was at a position, in a database of its own."""
    with connect() as connection:
        replay = Replay(connection, history, left_out=left_out, bears_gaps=bears_gaps)
        replay.run(until)
        yield replay
