"""Takes rows of an [auto_cdc] table into a replay, and writes again the files that it changes."""

from collections.abc import Iterable

import pyarrow as pa

from pg_changelog.lake import cells, versions
from pg_changelog.lake.engine import execute, value
from pg_changelog.lake.layout import Layout
from pg_changelog.lake.names import free_name
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.shapes import Keys
from pg_changelog.lake.table import DataFile, LakeTable
from pg_changelog.lake.touched import Touched

RESERVED = ("_row_id", "__START_AT", "__END_AT")
SHARED = ("_unknown_columns", "_rescued", "_partition_id", "_commit_version", "_commit_timestamp")
"""The columns that a history has too."""

_NO_HOME = -1


class Revision:
    """The table `seeds` has each row that was taken: its `row_id`, `key`, `version` and `home`.

    A home is the number of a file of which only some rows were taken. The others are taken whole.
    """

    def __init__(self, replay: Replay, has_versions: bool) -> None:
        self._replay = replay
        self._life = "__START_AT, __END_AT" if has_versions else "NULL, NULL"
        self._is_closed = "__END_AT IS NOT NULL" if has_versions else "false"
        self._homes: list[DataFile] = []
        self._taken: list[DataFile] = []
        self._changes_all = True
        self._last_id = 0
        replay.connection.execute(
            "CREATE TABLE seeds (row_id BIGINT, key BLOB, version BIGINT, home INTEGER)"
        )

    @property
    def has_seeds(self) -> bool:
        return bool(self._homes or self._taken)

    def seed(self, table: LakeTable, keys: Keys, touched: Touched | None) -> None:
        """Without `touched`, it takes every row."""
        self._last_id = table.greatest("_row_id") or 0
        names = {*(column.name for column in self._replay.columns), *RESERVED, *SHARED}
        schema = pa.schema(field for field in table.schema if field.name in names)
        if touched and not touched.empties_table:
            self._homes, self._changes_all = touched.files(), touched.renames
            for home, file in enumerate(self._homes):
                self._load(touched.among(table.read([file], schema)), keys, home)
        else:
            self._taken = touched.files() if touched else table.files()
            self._load(table.read(self._taken, schema), keys, _NO_HOME)

    def _load(self, batches: Iterable[pa.RecordBatch], keys: Keys, home: int) -> None:
        replay = self._replay
        count = value(replay.connection, "SELECT count(*) FROM state")
        replay.load(
            batches,
            [column.name for column in replay.columns],
            f"""INSERT INTO state SELECT _row_id, part, _commit_version, _commit_timestamp,
                {self._life}, if({self._is_closed}, {versions.LONG_ENDED}, NULL), false
                {replay.cell_list}
            FROM incoming""",
        )
        execute(
            replay.connection,
            f"""INSERT INTO seeds SELECT row_id, {replay.key(keys)}, version, {home}
            FROM state WHERE rowid >= {count}""",
        )

    def write(self, layout: Layout, schema: pa.Schema) -> tuple[list[DataFile], list[DataFile]]:
        """Returns the files that the table gains, and those that it loses."""
        connection, fetch = self._replay.connection, self._replay.fetch
        home = free_name("home", {name.lower() for name in schema.names})
        if not self._changes_all:
            self._forget_unchanged()
        self._sort(home)
        added = layout.write(fetch(f"FROM result WHERE {home} = {_NO_HOME}", schema))
        removed = list(self._taken)
        homes = "SELECT DISTINCT home FROM seeds WHERE home >= 0 ORDER BY 1"
        for (number,) in connection.execute(homes).fetchall() if self._homes else ():
            gone = connection.sql(f"SELECT row_id FROM seeds WHERE home = {number}")
            ids = gone.to_arrow_table()[0].combine_chunks()
            changed = fetch(f"FROM result WHERE {home} = {number}", schema)
            added += layout.rewrite(self._homes[number], ids, changed)
            removed.append(self._homes[number])
        return added, removed

    def _forget_unchanged(self) -> None:
        for statement in (
            """CREATE TABLE same AS SELECT row_id FROM seeds JOIN state USING (row_id, version)
            WHERE end_version IS NULL""",
            "DELETE FROM seeds WHERE row_id IN (FROM same)",
            "DELETE FROM state WHERE row_id IN (FROM same)",
        ):
            execute(self._replay.connection, statement)

    def _sort(self, home: str) -> None:
        """Makes the table `result`. A current row goes to the file that had its key."""
        replay, found, join = self._replay, str(_NO_HOME), ""
        keys = replay.shape.keys
        if self._homes:
            found = f"coalesce(homes.number, {_NO_HOME})"
            join = f"""LEFT JOIN (SELECT key, min(home) AS number FROM seeds GROUP BY key) homes
                ON homes.key = if(end_version IS NULL, {replay.key(keys)}, NULL)"""
        key = keys.order
        order = "".join(f"state.c{n}.v, " for n in (replay.key_of(key) if key else ()))
        execute(
            replay.connection,
            f"""CREATE TABLE result AS SELECT {cells.unpack(replay.columns)}, {found} AS {home},
                state.part AS _partition_id, state.version AS _commit_version,
                state.time AS _commit_timestamp, state.started AS __START_AT,
                state.ended AS __END_AT,
                coalesce(state.row_id, {self._last_id} + 1 + state.rowid) AS _row_id
            FROM state {join}
            ORDER BY {home}, state.ended IS NOT NULL, {order} state.rowid""",
        )
