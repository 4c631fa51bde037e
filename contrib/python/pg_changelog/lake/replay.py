"""Applies a history's changes in DuckDB, one shape after another, to find the table's rows."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog import format_lsn
from pg_changelog._selection import columns_named
from pg_changelog.lake import cells, matching, rows, timeline
from pg_changelog.lake.engine import Connection, execute, literal
from pg_changelog.lake.errors import Unreplayable
from pg_changelog.lake.history import History
from pg_changelog.lake.names import free_name
from pg_changelog.lake.rows import Position
from pg_changelog.lake.shapes import Column, Shape

DROPPED = 0
"""The id of a column that only old versions have."""

_BATCH_ROWS = 2048

# The order of rows that share a position.
_RANK = """CASE WHEN _change_type = 'TRUNCATE' AND _partition_id IS NULL THEN 0
    WHEN _change_type = 'INSERT' AND _truncate_reason IS NOT NULL THEN 1
    WHEN _change_type IN ('INSERT', 'UPDATE_AFTER') THEN 3 ELSE 2 END"""


class Replay:
    """The table `state` has a row for each version of a source row, with its cells and:

    | row_id             | Set on rows that came from `seed`                               |
    | part               | The partition's id                                              |
    | version, time      | Of the change that wrote it                                     |
    | started, ended     | Its life, in terms of the column `axis`                         |
    | end_version        | NULL while it is live; ended versions stay if `keeps_versions`  |
    | is_quiet           | The update's bitmap shows neither the key nor a `tracked` column |
    """

    shape: Shape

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
    ) -> None:
        self._connection = connection
        self._history = history
        self._keeps_versions = keeps_versions
        self._axis = axis
        self._tracked = tracked
        self._left_out = left_out
        self._skips_idle_updates = skips_idle_updates
        self._table_id = 0
        self.latest_time: datetime | None = None
        """On the axis of time, the changes are placed after this."""
        self.columns: list[Column] = []
        self.reset(0, [])

    def reset(self, table_id: int, columns: Sequence[Column]) -> None:
        """Empties the state, and gives it these columns."""
        self._table_id, self.columns = table_id, list(columns)
        axis = "BIGINT" if self._axis == "_commit_version" else "TIMESTAMPTZ"
        types = cells.sql_types(self._connection, columns)
        self._connection.execute(
            f"""CREATE OR REPLACE TABLE state (row_id BIGINT, part BIGINT, version BIGINT,
            time TIMESTAMPTZ, started {axis}, ended {axis}, end_version BIGINT, is_quiet BOOLEAN
            {"".join(f", c{n} STRUCT(v {type}, r VARCHAR)" for n, type in enumerate(types))})"""
        )

    def run(self, until: Position, first: Position = (0, 0), *, skips: bool = True) -> None:
        """Applies the changes from `first` on; if it `skips`, only from the last truncate."""
        emptied = self.last_truncate(first, until) if skips else None
        first = emptied or first
        self._require_no_gap(first, until)
        if self._is_by_time:
            timeline.load(self._connection, self._history, first, until)
            timeline.straighten(self._connection, self.latest_time)
        shapes = [self._history.shape_at(first)]
        shapes += [s for s in self._history.shapes if shapes[0].position < s.position <= until]
        lasts = [*(rows.just_before(shape.position) for shape in shapes[1:]), until]
        for shape, last in zip(shapes, lasts, strict=True):
            self.convert(shape)
            self._end_dropped_values(shape.position, until)
            self._apply(max(first, shape.position), last)

    @property
    def _is_by_time(self) -> bool:
        return self._keeps_versions and self._axis == "_commit_timestamp"

    def last_truncate(self, first: Position, until: Position) -> Position | None:
        found = None
        for batch in self._history.scan(["_change_type", "_partition_id"], first, until):
            for row in pa.table(batch).filter(rows.EMPTIES_TABLE).to_pylist():
                found = max(found or first, (row["_commit_version"], row["_sequence"]))
        return found

    def select(self) -> str:
        """SQL for the live rows: their columns, `_unknown_columns`, `_rescued`, `_partition_id`."""
        values = cells.unpack(self.columns)
        return f"SELECT {values}, part AS _partition_id FROM state WHERE end_version IS NULL"

    def rows(self) -> pa.RecordBatchReader:
        own = map(rows.OWN.field, ("_unknown_columns", "_rescued", "_partition_id"))
        return self.fetch(self.select(), pa.schema([*self.fields, *own]))

    def fetch(self, query: str, schema: pa.Schema) -> pa.RecordBatchReader:
        reader = self._connection.sql(query).to_arrow_reader(_BATCH_ROWS)
        return pa.RecordBatchReader.from_batches(schema, (rows.conform(b, schema) for b in reader))

    @property
    def fields(self) -> list[pa.Field]:
        return [pa.field(column.name, column.arrow) for column in self.columns]

    def key_of(self, key: Sequence[int]) -> list[int]:
        """The numbers of the cells that tell rows apart: those with these ids, or else all."""
        ids = [column.id for column in self.columns]
        return [ids.index(id) for id in key] or [n for n, id in enumerate(ids) if id != DROPPED]

    def tracked_cells(self) -> list[int]:
        """A name that is missing counts as changed, so that a misspelled one hides nothing."""
        names = [column.name for column in self.columns]
        if self._tracked is None or self.untrackable():
            return list(range(len(names)))
        found = {name for written in self._tracked for name in columns_named(written, names)}
        return sorted(map(names.index, found))

    def untrackable(self) -> tuple[str, str] | None:
        """The first of the `tracked` that names no column, and why."""
        for written in self._tracked or ():
            try:
                columns_named(written, [c.name for c in self.columns if c.id != DROPPED])
            except ValueError as error:
                return written, str(error)
        return None

    def load(
        self, batches: Iterable[pa.RecordBatch], sources: Sequence[str | None], statement: str
    ) -> None:
        """Runs `statement` on the batches, as `incoming`. `sources` name each cell's column."""
        types = cells.sql_types(self._connection, self.columns)
        packed = "".join(
            f", {cells.pack(f'v{n}', column.name, 'raw') if source else cells.null(type)} AS c{n}"
            for n, (column, source, type) in enumerate(
                zip(self.columns, sources, types, strict=True)
            )
        )
        places = {source: n for n, source in enumerate(sources) if source}
        for group in rows.groups(batches):
            # By number, since DuckDB would confuse names that differ only in case.
            fields = [
                pa.field(f"v{places[f.name]}", self.columns[places[f.name]].arrow)
                if f.name in places
                else f
                for f in group.schema
            ]
            renamed = group.rename_columns([field.name for field in fields])
            self._connection.register("raw", renamed.cast(pa.schema(fields)))
            incoming = f"SELECT *, _partition_id AS part {packed} FROM raw"
            execute(self._connection, f"WITH incoming AS ({incoming}) {statement}")
            self._connection.unregister("raw")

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
        """Gives the state another shape's columns: by id or, from another table, by name."""
        same_table = shape.table_id == self._table_id
        old = {
            (column.id if same_table else column.name): n
            for n, column in enumerate(self.columns)
            if column.id != DROPPED
        }
        origins = [old.get(column.id if same_table else column.name) for column in shape.columns]
        columns = list(shape.columns)
        if self._keeps_versions:
            dropped = [n for n in range(len(self.columns)) if n not in origins]
            for column in (self.columns[n] for n in dropped):
                name = free_name(column.name, {each.name.lower() for each in columns})
                columns.append(dataclasses.replace(column, id=DROPPED, name=name, stored=""))
            origins += dropped
        types = [column.arrow for column in columns]
        if origins != list(range(len(self.columns))) or types != [c.arrow for c in self.columns]:
            self._move_cells(shape, columns, origins, same_table)
        self.shape, self._table_id, self.columns = shape, shape.table_id, columns

    def _move_cells(
        self, shape: Shape, columns: list[Column], origins: list[int | None], same_table: bool
    ) -> None:
        old_types = cells.sql_types(self._connection, self.columns)
        new_types = cells.sql_types(self._connection, columns)
        selected = ""
        for n, (column, origin) in enumerate(zip(columns, origins, strict=True)):
            if origin is not None:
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
        self._connection.register("fill", pa.table(fill))
        execute(
            self._connection,
            f"""CREATE OR REPLACE TABLE state AS SELECT row_id, part, version, time, started, ended,
            end_version, is_quiet {selected} FROM state, fill""",
        )
        self._connection.unregister("fill")

    def _end_dropped_values(self, position: Position, until: Position) -> None:
        """A column that left the stream may be a secret, so live rows change to NULL in it."""
        connection = self._connection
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

    def _require_no_gap(self, first: Position, until: Position) -> None:
        for position, cause in self._history.gaps.items():
            if first <= position <= until:
                raise Unreplayable(
                    f"the history of {self._history.name} lacks rows from "
                    f"{format_lsn(position[0])} on: {cause}",
                    "copy the table again with changelog resnapshot",
                )

    def _apply(self, first: Position, last: Position) -> None:
        connection, has_key = self._connection, bool(self.shape.key)
        key = self.key_of(self.shape.key)
        self._gather(first, last, key)
        matching.order_events(connection, key, len(self.columns))
        if lsn := matching.first_unmatchable(connection, has_key):
            raise Unreplayable(
                f"the change to {self._history.name} at {format_lsn(lsn)} does not say which row "
                "it was for",
                "give the table REPLICA IDENTITY FULL, or a primary key that is not deferrable, "
                "and copy it again with changelog resnapshot",
            )
        matching.link_events(connection, has_key)
        carried = self._cells_with_holes() if matching.find_chains(connection) else []
        execute(
            connection,
            f"""INSERT INTO state SELECT * EXCLUDE (kind, seq, rank, n)
            FROM ({matching.ended_versions(carried)})
            WHERE end_version IS NULL OR {self._keeps_versions}""",
        )
        connection.execute("DROP TABLE work; DROP TABLE events; DROP TABLE links; DROP TABLE ends")

    def _gather(self, first: Position, last: Position, key: Sequence[int]) -> None:
        execute(
            self._connection,
            """CREATE OR REPLACE TABLE work AS SELECT 'SEED' AS kind, 0::BIGINT AS seq, 0 AS rank, *
            FROM state WHERE end_version IS NULL""",
        )
        execute(
            self._connection,
            "CREATE OR REPLACE TABLE state AS FROM state WHERE end_version IS NOT NULL",
        )
        watched = ", ".join(literal(self.columns[n].name) for n in {*key, *self.tracked_cells()})
        self.load(
            self.changes(first, last),
            [column.stored for column in self.columns],
            f"""INSERT INTO work SELECT _change_type, _sequence, {_RANK}, NULL, part,
                _commit_version, _commit_timestamp, {self._axis}, NULL, NULL,
                coalesce(NOT list_has_any(_changed_columns, [{watched}]::VARCHAR[]), false)
                {self.cell_list}
            FROM incoming""",
        )
        if self._is_by_time:
            execute(
                self._connection,
                """UPDATE work SET started = commits.time FROM commits
                WHERE kind <> 'SEED' AND work.version = commits.version""",
            )

    def _cells_with_holes(self) -> list[int]:
        holes = ", ".join(f"bool_or(c{n} IS NULL)" for n in range(len(self.columns)))
        query = f"SELECT {holes} FROM work WHERE kind = 'UPDATE_AFTER'"
        return [n for n, has in enumerate(execute(self._connection, query).fetchall()[0]) if has]
