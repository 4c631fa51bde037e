"""[auto_cdc]: a slowly changing dimension of type 1 or 2, kept up to date from a history."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake import cells, engine, recovery, rows, versions
from pg_changelog.lake.config import AutoCdc
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.engine import execute, value
from pg_changelog.lake.errors import LakeError, Unreplayable, report
from pg_changelog.lake.history import History, TargetTaken
from pg_changelog.lake.names import Name, Position
from pg_changelog.lake.partitions import Partitions, Parts
from pg_changelog.lake.progress import Source
from pg_changelog.lake.replay import DROPPED, Replay
from pg_changelog.lake.rows import LAST_SEQ
from pg_changelog.lake.shapes import Column, Shape
from pg_changelog.lake.storage import Storage, from_document, to_document

RESERVED = ("_row_id", "__START_AT", "__END_AT")

# The record is in the metadata of _row_id, because that changes in the same commit as the rows.
_RECORD = "pg_changelog.auto_cdc"
_SHARED = ("_unknown_columns", "_rescued", "_partition_id", "_commit_version", "_commit_timestamp")

# MERGE holds all changes in memory, so beyond this size the table is written again instead.
_MERGE_BYTES = 32 << 20


class Dimension:
    """MERGE matches rows by `_row_id`, since a key may be missing, repeated or changed."""

    def __init__(
        self,
        storage: Storage,
        settings: AutoCdc,
        history: History,
        source: Source,
        partitions: Partitions,
    ):
        self._storage = storage
        self._settings = settings
        self._history = history
        self._source = source
        self._partitions = partitions
        self._untrackable: tuple[str, str] | None = None
        self._is_type_2 = settings.scd_type == 2
        self._folder = settings.target(history.name).folder
        self.url = storage.url(self._folder)
        self.delta = Delta.open(storage, self._folder)
        self._check_owner()
        if self.delta and not self.delta.lsn and self._is_type_2:
            self.delta.lsn = recovery.last_lsn(
                self.delta, history, self._left_out, *self._stored_columns()
            )

    @property
    def lsn(self) -> int:
        return self.delta.lsn if self.delta else 0

    @property
    def _left_out(self) -> Parts:
        return self._partitions.left_out(self._history.name, self._settings.wants)

    @property
    def is_behind(self) -> bool:
        return self._history.lsn > self.lsn or self._may_hold_dropped_values()

    def _may_hold_dropped_values(self) -> bool:
        """Whether current versions may still have values in a column that was dropped."""
        record = self._record() if self.delta else {}
        return DROPPED in record.get("column_ids", ()) and not record.get("ends_dropped")

    def _record(self) -> dict[str, Any]:
        assert self.delta
        schema = self.delta.schema
        metadata = schema.field("_row_id").metadata if "_row_id" in schema.names else None
        if not metadata or _RECORD.encode() not in metadata:
            raise TargetTaken(self.url, "another kind of table", self._history.name, "auto_cdc")
        return from_document(metadata[_RECORD.encode()], self.url)

    def _check_owner(self) -> None:
        if not self.delta:
            return
        record, name = self._record(), self._history.name
        self._source.require(record, self.url)
        # A table that moves to another schema may keep its history, and then this target too.
        if (record["schema"], record["name"]) != name and record["history"] != self._history.folder:
            raise TargetTaken(self.url, Name(record["schema"], record["name"]), name, "auto_cdc")
        for key in ("scd_type", "sequence_by") if self._is_type_2 else ("scd_type",):
            if record[key] != getattr(self._settings, key):
                raise LakeError(
                    f"{self.url} was built with {key} = {record[key]!r}",
                    "set it back, choose another target_table, or remove the table to rebuild it",
                )

    def update(self) -> None:
        """Applies what the history has committed since. Raises Unreplayable if it cannot."""
        first, until = (self.lsn + 1, 0), (max(self._history.lsn, self.lsn), LAST_SEQ)
        if self._history.ends_with_drop and not self._is_type_2:
            # Work tables come and go by the thousand, and a replay takes long to find no rows.
            shape = self._history.shape_at(until)
            self._check_names(shape.columns)
            return self._overwrite((), self._schema(shape, shape.columns), until[0])
        with engine.connect() as connection:
            replay = Replay(
                connection,
                self._history,
                keeps_versions=self._is_type_2,
                axis=self._settings.sequence_by,
                tracked=self._settings.track_columns,
                skips_idle_updates=True,
                left_out=self._left_out,
            )
            self._adopt_columns(replay)
            merges = self._find_touched_keys(replay, first, until)
            if merges and not value(connection, "SELECT count(*) FROM touched"):
                assert self.delta
                return self.delta.commit([], lsn=until[0])
            last_id = self._seed(replay, merges)
            replay.run(until, first, skips=not self._is_type_2)
            if replay.closed_gap and self._is_type_2:
                report(
                    "warning",
                    f"{self.url} may lack versions from before a reload: {replay.closed_gap}",
                )
            self._check_names(replay.columns)
            self._check_tracking(replay)
            (versions.join_versions if self._is_type_2 else versions.keep_row_ids)(replay)
            schema = self._schema(replay.shape, replay.columns)
            query = self._query(replay, last_id)
            if merges:
                self._merge(replay, query)
            else:
                self._overwrite(replay.fetch(query, schema), schema, until[0])

    def _overwrite(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema, lsn: int) -> None:
        self.delta = self.delta or Delta.create(self._storage, self._folder, schema, {})
        self.delta.overwrite(self.delta.write(batches, schema), schema, lsn)

    def _adopt_columns(self, replay: Replay) -> None:
        if self.delta:
            replay.reset(*self._stored_columns())

    def _stored_columns(self) -> tuple[int, list[Column]]:
        """Returns the id of the source table, and the target's columns."""
        assert self.delta
        record = self._record()
        fields = zip(record["column_ids"], self.delta.schema, strict=False)
        return record["table_id"], [Column(id, f.name, f.type) for id, f in fields]

    def _find_touched_keys(self, replay: Replay, first: Position, until: Position) -> bool:
        """Fills the table `touched`. Returns False if the changes cannot be applied by a MERGE."""
        shape = self._history.shape_at(until)
        if not self.delta or not self.lsn or shape.position[0] > self.lsn:
            return False
        if self._may_hold_dropped_values() or any(
            gap.position >= first for gap in self._history.gaps
        ):
            return False
        replay.convert(shape)
        if not self._schema(shape, replay.columns).equals(self.delta.schema, check_metadata=False):
            self._adopt_columns(replay)
            return False
        replay.connection.execute("CREATE TABLE touched (key BLOB)")
        size = 0
        for group in rows.groups(replay.changes(first, until)):
            size += group.nbytes
            if size > _MERGE_BYTES or pc.any(pc.equal(group["_change_type"], "TRUNCATE")).as_py():
                self._adopt_columns(replay)
                return False
            replay.load(
                group.to_batches(),
                [column.stored for column in replay.columns],
                f"INSERT INTO touched SELECT {cells.key(replay.key_of(shape.key))} FROM incoming",
            )
        return True

    def _seed(self, replay: Replay, only_touched: bool) -> int:
        """Puts the target's rows into the replay, and returns the highest `_row_id`."""
        last_id, key = 0, "NULL::BLOB"
        if self.delta:
            key = cells.key(replay.key_of(self._record()["key"]))
            started, ended = RESERVED[1:] if self._is_type_2 else ("NULL", "NULL")
            touched = f"{ended} IS NULL AND ({key} IS NULL OR {key} IN (FROM touched))"
            replay.load(
                self.delta.scan(self.delta.schema),
                [column.name for column in replay.columns],
                f"""INSERT INTO state SELECT _row_id, part, _commit_version, _commit_timestamp,
                    {started}, {ended}, if({ended} IS NULL, NULL, {versions.LONG_ENDED}), false
                    {replay.cell_list}
                FROM incoming WHERE {touched if only_touched else "true"}""",
            )
            last_id = self.delta.greatest("_row_id") or 0
            if self._is_type_2 and self._settings.sequence_by == "_commit_timestamp":
                times = filter(None, map(self.delta.greatest, RESERVED[1:]))
                replay.latest_time = max(times, default=None)
        execute(replay.connection, f"CREATE TABLE seeds AS SELECT row_id, {key} AS key FROM state")
        if not self.lsn:
            # Type 1 without its marker is computed from the whole history, and keeps only its ids.
            replay.connection.execute("DELETE FROM state")
        return last_id

    def _check_names(self, columns: Sequence[Column]) -> None:
        name, names = self._history.name, [c.name for c in columns if c.id != DROPPED]
        for column in names:
            if column.lower() in map(str.lower, RESERVED):
                raise Unreplayable(
                    f'the column "{column}" of {name} is named like one that [auto_cdc] adds',
                    f"give it another name with rename_columns in [{name.section}]",
                )

    def _check_tracking(self, replay: Replay) -> None:
        name = self._history.name
        reported, self._untrackable = self._untrackable, replay.untrackable()
        if self._untrackable and self._untrackable != reported and self._is_type_2:
            written, problem = self._untrackable
            report(
                "warning",
                f'{name} has no column "{written}", so all its columns are tracked',
                f"{problem}; correct track_columns in [auto_cdc] or [{name.section}.auto_cdc]",
            )

    def _schema(self, shape: Shape, columns: Sequence[Column]) -> pa.Schema:
        record = {
            **self._source._asdict(),
            "schema": self._history.name.schema,
            "name": self._history.name.table,
            "history": self._history.folder,
            "scd_type": self._settings.scd_type,
            "sequence_by": self._settings.sequence_by,
            "table_id": shape.table_id,
            "column_ids": [column.id for column in columns],
            "key": shape.key,
            "ends_dropped": True,
        }
        axis = rows.OWN.field(self._settings.sequence_by).type
        return pa.schema(
            [
                *(pa.field(column.name, column.arrow) for column in columns),
                *((name, axis) for name in RESERVED[1:] if self._is_type_2),
                *map(rows.OWN.field, _SHARED),
                pa.field("_row_id", pa.int64(), metadata={_RECORD: to_document(record)}),
            ]
        )

    def _query(self, replay: Replay, last_id: int) -> str:
        return f"""SELECT {cells.unpack(replay.columns)}, part AS _partition_id,
            state.version AS _commit_version, state.time AS _commit_timestamp,
            started AS __START_AT, ended AS __END_AT,
            coalesce(row_id, {last_id} + 1 + state.rowid) AS _row_id FROM state"""

    def _merge(self, replay: Replay, query: str) -> None:
        assert self.delta
        if not value(replay.connection, "SELECT EXISTS (FROM state) OR EXISTS (FROM seeds)"):
            return self.delta.commit([], lsn=self._history.lsn)
        schema = self.delta.schema
        gone = "SELECT row_id AS _row_id FROM seeds ANTI JOIN state USING (row_id)"
        changed = replay.fetch(f"{query} UNION ALL BY NAME {gone}", schema).read_all()
        numbers = {name: f"source.v{n}" for n, name in enumerate(schema.names)}
        values = {"`" + name.replace("`", "``") + "`": numbers[name] for name in numbers}
        self.delta.merge(
            changed.rename_columns([f"v{n}" for n in range(len(schema))]),
            f"target._row_id = {numbers['_row_id']}",
            self._history.lsn,
            lambda merger: (
                merger.when_matched_delete(f"{numbers['_commit_version']} IS NULL")
                .when_matched_update(values)
                .when_not_matched_insert(values)
            ),
        )
