"""[auto_cdc]: a slowly changing dimension of type 1 or 2, kept up to date from a history."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pg_changelog.lake import engine, recovery, rows, versions
from pg_changelog.lake.config import AutoCdc
from pg_changelog.lake.errors import LakeError, Unreplayable, report
from pg_changelog.lake.history import History, TargetTaken
from pg_changelog.lake.layout import LIMITS, Layout
from pg_changelog.lake.names import Name, Position
from pg_changelog.lake.partitions import Partitions, Parts
from pg_changelog.lake.progress import Source
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.revision import RESERVED, SHARED, Revision
from pg_changelog.lake.rows import LAST_SEQ
from pg_changelog.lake.shapes import DROPPED, Column, Keys, Shape, follow, holds
from pg_changelog.lake.storage import from_document, to_document
from pg_changelog.lake.table import DataFile, LakeTable, Origins, Place, Written
from pg_changelog.lake.touched import Touched

# The record is in the metadata of _row_id, because that changes in the same commit as the rows.
_RECORD = "pg_changelog.auto_cdc"

_LIGHT_COLUMNS = 100
_LIGHT_FILL = 1 / 32


class Dimension:
    """Rows are told apart by `_row_id`, since a key may be missing, repeated or changed."""

    def __init__(
        self,
        place: Place,
        settings: AutoCdc,
        history: History,
        source: Source,
        partitions: Partitions,
    ):
        self._place = place
        self._settings = settings
        self._history = history
        self._source = source
        self._partitions = partitions
        self._untrackable: tuple[str, str] | None = None
        self._is_type_2 = settings.scd_type == 2
        self.url = place.url
        self.target = place.open()
        self._check_owner()
        if self.target:
            self.target.require_writable()
        if self.target and not self.target.lsn and self._is_type_2:
            self.target.lsn = recovery.last_lsn(
                self.target, history, self._left_out, *self._stored_columns()
            )

    @property
    def lsn(self) -> int:
        return self.target.lsn if self.target else 0

    @property
    def _left_out(self) -> Parts:
        return self._partitions.left_out(self._history.name, self._settings.wants)

    @property
    def is_behind(self) -> bool:
        return self._history.lsn > self.lsn or self._may_hold_dropped_values()

    def _new_files(self) -> list[DataFile]:
        files = self._history.target.files() if self._history.target else []
        return [file for file in files if file.may_hold(self.lsn + 1, LAST_SEQ)]

    @property
    def missing(self) -> int | None:
        """No later than the first LSN that the history has, and this table lacks."""
        if self._history.lsn <= self.lsn:
            return None
        lows = (file.statistics.get("min._commit_version") or 0 for file in self._new_files())
        return max(min(lows, default=self._history.lsn), self.lsn + 1)

    @property
    def is_light(self) -> bool:
        """Whether its next update needs so little memory that others may run beside it."""
        files = [*self._new_files(), *(self.target.files() if self.target else ())]
        is_narrow = len(self._history.schema) < _LIGHT_COLUMNS
        return is_narrow and sum(LIMITS.fill(f.size, f.rows, 0) for f in files) < _LIGHT_FILL

    def _may_hold_dropped_values(self) -> bool:
        """Whether current versions may still have values in a column that was dropped."""
        record = self._record() if self.target else {}
        return DROPPED in record.get("column_ids", ()) and not record.get("ends_dropped")

    def _record(self) -> dict[str, Any]:
        assert self.target
        schema = self.target.schema
        metadata = schema.field("_row_id").metadata if "_row_id" in schema.names else None
        if not metadata or _RECORD.encode() not in metadata:
            raise TargetTaken(self.url, "another kind of table", self._history.name, "auto_cdc")
        return from_document(metadata[_RECORD.encode()], self.url)

    def _check_owner(self) -> None:
        if not self.target:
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

    def update(self) -> Written:
        """Applies what the history has committed since. Raises Unreplayable if it cannot."""
        first, until = (self.lsn + 1, 0), (max(self._history.lsn, self.lsn), LAST_SEQ)
        shape = self._history.shape_at(until)
        columns, origins, alters_rows = self._follow_columns(first, until)
        self._check_names(columns)
        schema = self._schema(shape, columns)
        if self._history.ends_with_drop and not self._is_type_2:
            # Work tables come and go by the thousand, and a replay takes long to find no rows.
            return self._commit([], self._stage(schema, origins).files(), until)
        touched = None
        if self.target and not alters_rows and self.target.keeps_files(schema, origins):
            touched = self._find_touched(first, until, origins)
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
            revision = Revision(replay, self._is_type_2)
            self._seed(replay, revision, touched)
            replay.run(until, first, skips=not self._is_type_2)
            self._warn(replay)
            if self._is_type_2:
                versions.join_versions(replay)
            elif revision.has_seeds:
                versions.keep_row_ids(replay)
            schema = self._schema(shape, replay.columns)
            self._stage(schema, origins)
            return self._commit(*revision.write(self._layout(), schema), until)

    def compact(self) -> None:
        if self.target:
            self._layout().compact()

    def _layout(self) -> Layout:
        assert self.target
        names, key = self._names(), self._stored_keys().order
        return Layout(self.target, [names[id] for id in key], self._is_type_2)

    def _stage(self, schema: pa.Schema, origins: Origins) -> LakeTable:
        self.target = self.target or self._place.create(schema, {})
        self.target.stage(schema, origins or {name: name for name in schema.names})
        return self.target

    def _commit(
        self, added: Sequence[DataFile], removed: Sequence[DataFile], until: Position
    ) -> Written:
        assert self.target
        self.target.commit(added, removed, lsn=until[0])
        return Written(sum(file.rows for file in added), sum(file.size for file in added))

    def _stored_columns(self) -> tuple[int, list[Column]]:
        """Returns the id of the source table, and the target's columns."""
        if not self.target:
            return 0, []
        record = self._record()
        fields = zip(record["column_ids"], self.target.schema, strict=False)
        return record["table_id"], [Column(id, f.name, f.type) for id, f in fields]

    def _filled_columns(self) -> tuple[int, list[Column]]:
        """Leaves out new columns, if a kill came between their commit and that of their rows."""
        table_id, columns = self._stored_columns()
        shape = self._history.shape_at((self.lsn, LAST_SEQ))
        if shape.table_id != table_id or shape.position[0] > self.lsn:
            return table_id, columns
        ids = {DROPPED, *(column.id for column in shape.columns)}
        return table_id, [column for column in columns if column.id in ids]

    def _names(self) -> dict[int, str]:
        return {column.id: column.name for column in self._stored_columns()[1]}

    def _stored_keys(self) -> Keys:
        record = self._record()
        others = {tuple(key): parts for key, parts in record.get("partition_keys", ())}
        return Keys(tuple(record["key"]), others)

    def _follow_columns(
        self, first: Position, until: Position
    ) -> tuple[list[Column], Origins, bool]:
        """Returns the columns at the end, their origins, and whether all rows get other values."""
        table_id, columns = self._filled_columns()
        origins: list[str | None] = [column.name for column in columns]
        alters_rows = not self.lsn or self._may_hold_dropped_values()
        for shape, _, _ in self._history.spans(first, until):
            following, places = follow(columns, table_id, shape, self._is_type_2)
            alters_rows |= shape.table_id != table_id or (
                shape.position >= first and shape.follows_drop
            )
            alters_rows |= any(
                shape.fills(column) if n is None else _alters(columns[n], column)
                for column, n in zip(following, places, strict=True)
            )
            table_id, columns = shape.table_id, following
            origins = [None if n is None else origins[n] for n in places]
        found = {c.name: origin for c, origin in zip(columns, origins, strict=True) if origin}
        own = (*RESERVED[: 3 if self._is_type_2 else 1], *SHARED) if self.target else ()
        return columns, found | {name: name for name in own}, alters_rows

    def _find_touched(self, first: Position, until: Position, origins: Origins) -> Touched:
        assert self.target
        spans, names = self._history.spans(first, until), self._names()
        shared = [id for id in names if id != DROPPED]
        for shape, _, _ in spans:
            shared = shape.keys.shared(shared)
        types = {column.id: column.arrow for column in spans[-1][0].columns}
        key = pa.schema((names[id], types[id]) for id in shared)
        touched = Touched(self.target, key, self._is_type_2)
        touched.renames = any(new != old for new, old in origins.items())
        ids = {name: id for id, name in names.items()}
        for shape, start, end in spans:
            places = {column.id: column.stored for column in shape.columns}
            stored = [places[ids[name]] for name in touched.columns]
            wanted = [*stored, "_change_type", "_partition_id"]
            for batch in self._history.scan(wanted, start, end):
                touched.add(rows.without(batch, self._left_out), stored, any(shape.keys.each))
        return touched

    def _seed(self, replay: Replay, revision: Revision, touched: Touched | None) -> None:
        if not self.target:
            return
        replay.reset(*self._filled_columns())
        is_whole = replay.columns == self._stored_columns()[1]
        revision.seed(self.target, self._stored_keys() if is_whole else Keys(()), touched)
        if self._is_type_2 and self._settings.sequence_by == "_commit_timestamp":
            times = filter(None, map(self.target.greatest, RESERVED[1:]))
            replay.latest_time = max(times, default=None)
        if not self.lsn:
            # Type 1 without its marker is computed from the whole history, and keeps only its ids.
            replay.connection.execute("DELETE FROM state")

    def _check_names(self, columns: Sequence[Column]) -> None:
        name, names = self._history.name, [c.name for c in columns if c.id != DROPPED]
        for column in names:
            if column.lower() in map(str.lower, RESERVED):
                raise Unreplayable(
                    f'the column "{column}" of {name} is named like one that [auto_cdc] adds',
                    f"give it another name with rename_columns in [{name.section}]",
                )

    def _warn(self, replay: Replay) -> None:
        name = self._history.name
        if replay.closed_gap and self._is_type_2:
            lack = f"{self.url} may lack versions from before a reload: {replay.closed_gap}"
            report("warning", lack)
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
            **({"partition_keys": shape.keys.to_json()} if shape.keys.others else {}),
        }
        axis = rows.OWN.field(self._settings.sequence_by).type
        return pa.schema(
            [
                *(pa.field(column.name, column.arrow) for column in columns),
                *((name, axis) for name in RESERVED[1:] if self._is_type_2),
                *map(rows.OWN.field, SHARED),
                pa.field("_row_id", pa.int64(), metadata={_RECORD: to_document(record)}),
            ]
        )


def _alters(old: Column, new: Column) -> bool:
    """Whether a column's stored values change: it is dropped, or gets a type that alters them."""
    return new.id != old.id or not holds(new.arrow, old.arrow)
