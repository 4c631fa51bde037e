"""A Delta table that knows the last LSN written to it.

PyArrow writes the data files and delta-rs commits them. So one commit can hold any amount of data
in bounded memory, nothing is cast on the way, and only safe columns get statistics.
"""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import (
    ColumnProperties,
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    Schema,
    TableFeatures,
    Transaction,
    WriterProperties,
)
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction

from pg_changelog.lake.errors import Conflict, LakeError
from pg_changelog.lake.parquet import bounded_columns
from pg_changelog.lake.rows import conform, groups
from pg_changelog.lake.storage import Storage

APPLICATION = "pg_changelog"
_FILE_BYTES = 128 << 20
_WRITE_BATCH_ROWS = 16384
_SAMPLE_ROWS = 1024
_MANY_FILES = 16
_CHECKPOINT_INTERVAL = 20
# With any other feature, reading the data files directly would give wrong rows.
_READABLE_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
_COMMIT_COLUMNS = ("_commit_version", "_commit_timestamp")
# Spark accepts other spellings too, for which delta-rs silently uses a shorter period.
_PERIOD = re.compile(r"interval \d+ ((nano|micro|milli)?second|minute|hour|day|week)s?")
_NO_HOOKS = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)

LOG_RETENTION = "delta.logRetentionDuration"
FILE_RETENTION = "delta.deletedFileRetentionDuration"


class DataFile(NamedTuple):
    name: str
    size: int
    statistics: Mapping[str, Any]
    """Has keys such as `min._commit_version`. Another program's files may lack them."""

    def may_hold(self, first_lsn: int, last_lsn: int) -> bool:
        low, high = (self.statistics.get(f"{end}._commit_version") for end in ("min", "max"))
        return low is None or high is None or (low <= last_lsn and high >= first_lsn)


class Delta:
    """A commit raises Conflict if anyone else has committed since this object last looked."""

    def __init__(self, storage: Storage, folder: str, table: DeltaTable) -> None:
        self.storage = storage
        self.folder = folder
        self.table = table
        self.url = storage.url(folder)
        self.lsn = table.transaction_version(APPLICATION) or 0
        """Is also 0 if a checkpoint dropped the marker. The caller then derives it from rows."""

    @classmethod
    def open(cls, storage: Storage, folder: str) -> "Delta | None":
        if not storage.exists(f"{folder}/_delta_log"):
            return None
        try:
            table = DeltaTable(storage.url(folder), storage_options=storage.delta_options)
        except TableNotFoundError:  # Its creator was killed before the first commit.
            return None
        _require_plain(table, storage.url(folder))
        return cls(storage, folder, table)

    @classmethod
    def create(
        cls, storage: Storage, folder: str, schema: pa.Schema, properties: Mapping[str, str]
    ) -> "Delta":
        storage.make_folder(folder)
        configuration = {
            # Statistics of extreme dates and decimals break writers and readers.
            "delta.dataSkippingStatsColumns": ",".join(_COMMIT_COLUMNS),
            **properties,
        }
        try:
            table = DeltaTable.create(
                storage.url(folder),
                schema,
                configuration=configuration,
                storage_options=storage.delta_options,
                raise_if_key_not_exists=False,
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except DeltaError as error:
            if cls.open(storage, folder):
                raise Conflict(storage.url(folder)) from error
            raise
        storage.sync(_log_entry(folder, 0))
        return cls(storage, folder, table)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.table.schema().to_arrow())

    def get_property(self, name: str) -> str | None:
        return self.table.metadata().configuration.get(name)

    def is_set(self, name: str, default: bool) -> bool:
        return (self.get_property(name) or str(default)).strip().lower() == "true"

    def understands(self, period: str) -> bool:
        """Whether delta-rs reads the value of the table property `period` correctly."""
        written = self.get_property(period)
        return written is None or bool(_PERIOD.fullmatch(written))

    def is_latest(self) -> bool:
        latest = Delta.open(self.storage, self.folder)
        return latest is not None and latest.table.version() == self.table.version()

    def files(self) -> list[DataFile]:
        actions = pa.table(self.table.get_add_actions(flatten=True)).to_pylist()
        return [DataFile(action["path"], action["size_bytes"], action) for action in actions]

    def scan(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        return self.read([file.name for file in self.files()], schema)

    def read(self, names: Iterable[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Reads files one row group at a time. A dataset would use memory by reading far ahead."""
        for name in names:
            with self._open_file(name) as file:
                for group in range(file.num_row_groups):
                    # Parquet takes a dot in a name for a path, which can only select too much.
                    for batch in file.read_row_group(
                        group, schema.names, use_threads=False
                    ).to_batches():
                        yield conform(batch, schema)
                    # Arrow's allocator would otherwise hold on to several freed row groups.
                    pa.default_memory_pool().release_unused()

    def greatest(self, column: str) -> Any:
        """Returns the column's greatest value, or None if it has none."""
        batches = self.scan(pa.schema([self.schema.field(column)]))
        return max(filter(None, (pc.max(batch[0]).as_py() for batch in batches)), default=None)

    def _open_file(self, name: str) -> pq.ParquetFile:
        path = self.storage.path(f"{self.folder}/{name}")
        try:
            return pq.ParquetFile(path, filesystem=self.storage.filesystem)
        except FileNotFoundError as error:
            if self.is_latest():
                raise
            raise Conflict(self.url) from error

    def write(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> list[AddAction]:
        """Writes data files. They are not part of the table until they are committed."""
        row_groups = groups(conform(batch, schema) for batch in batches)
        return [self._write_file(first, row_groups) for first in row_groups]

    def _write_file(self, first: pa.Table, rest: Iterator[pa.Table]) -> AddAction:
        name = f"part-{uuid.uuid4()}.parquet"
        relative = f"{self.folder}/{name}"
        rows, extremes = 0, []
        with self.storage.create(relative) as sink:
            with pq.ParquetWriter(
                sink,
                first.schema,
                compression="zstd",
                use_dictionary=_repetitive_columns(first),
                write_statistics=bounded_columns(first.schema),
                write_batch_size=_WRITE_BATCH_ROWS,
            ) as writer:
                group: pa.Table | None = first
                while group is not None:
                    writer.write_table(group)
                    rows += group.num_rows
                    extremes.append({c: pc.min_max(group[c]).as_py() for c in _COMMIT_COLUMNS})
                    group = next(rest, None) if sink.tell() < _FILE_BYTES else None
            size = sink.tell()
        self.storage.sync(relative)
        return AddAction(name, size, {}, _now(), True, _statistics(rows, extremes))

    def commit(
        self,
        added: Sequence[AddAction],
        removed: Sequence[DataFile] = (),
        *,
        lsn: int | None = None,
        changes_data: bool = True,
    ) -> None:
        actions: list[AddAction | RemoveAction] = [
            RemoveAction(file.name, changes_data, _now(), file.size, {}) for file in removed
        ]
        for action in added:
            action.data_change = changes_data
            actions.append(action)
        with self._committing(lsn) as keywords:
            self.table.create_write_transaction(actions, "append", self.table.schema(), **keywords)

    def overwrite(self, added: Sequence[AddAction], schema: pa.Schema, lsn: int | None) -> None:
        """Replaces the rows and the schema at once."""
        naive = pa.timestamp("us")
        needs_feature = any(type in (naive, pa.list_(naive)) for type in schema.types)
        if needs_feature and "timestampNtz" not in (self.table.protocol().reader_features or ()):
            with self._committing(None) as keywords:
                self.table.alter.add_feature(
                    TableFeatures.TimestampWithoutTimezone, True, **keywords
                )
        with self._committing(lsn) as keywords:
            self.table.create_write_transaction(list(added), "overwrite", schema, **keywords)

    def merge(self, source: pa.Table, on: str, lsn: int, clauses: Callable[..., Any]) -> None:
        """Runs a MERGE, which must change a row. `clauses` adds its WHEN clauses."""
        known = {file.name for file in self.files()}
        bounded = ColumnProperties(statistics_enabled="PAGE")
        writing = WriterProperties(
            compression="SNAPPY",
            default_column_properties=ColumnProperties(statistics_enabled="NONE"),
            column_properties=dict.fromkeys(bounded_columns(self.schema), bounded),
        )
        with self._committing(lsn) as keywords:
            merger = self.table.merge(
                source, on, "source", "target", writer_properties=writing, **keywords
            )
            clauses(merger).execute()
        for file in self.files():
            if file.name not in known:
                self.storage.sync(f"{self.folder}/{file.name}")

    def add_columns(self, fields: Sequence[pa.Field]) -> None:
        with self._committing(None) as keywords:
            added = Schema.from_arrow(pa.schema(fields)).fields
            self.table.alter.add_columns(added, **keywords)

    def set_property(self, name: str, value: str) -> None:
        with self._committing(None) as keywords:
            self.table.alter.set_table_properties(
                {name: value}, raise_if_not_exists=False, **keywords
            )

    def compact(self) -> None:
        """Joins small files in the order of their LSNs, so that statistics stay selective."""
        small = [file for file in self.files() if file.size < _FILE_BYTES // 4]
        if len(small) >= _MANY_FILES:
            small.sort(key=lambda file: file.statistics.get("min._commit_version") or 0)
            schema = self.schema
            joined = self.write(self.read((file.name for file in small), schema), schema)
            self.commit(joined, small, changes_data=False)

    @contextmanager
    def _committing(self, lsn: int | None) -> Iterator[dict[str, Any]]:
        """Yields a commit's keywords. Retries are off, or two writers could add the same rows."""
        version = self.table.version() + 1
        marks = [] if lsn is None else [Transaction(APPLICATION, lsn, _now())]
        try:
            yield {
                "commit_properties": CommitProperties(max_commit_retries=0, app_transactions=marks),
                "post_commithook_properties": _NO_HOOKS,
            }
        except DeltaError as error:
            if not self.is_latest():
                raise Conflict(self.url) from error
            if "append-only" in str(error):
                raise LakeError(
                    f"rows of {self.url} must be replaced, which its delta.appendOnly forbids",
                    "set that property to false, or set another target_table",
                ) from None
            raise
        self.storage.sync(_log_entry(self.folder, version))
        if self.table.version() != version:
            self.table.load_as_version(version)
        self.lsn = self.lsn if lsn is None else lsn
        self._checkpoint(version)

    def _checkpoint(self, version: int) -> None:
        """Writes a checkpoint if one is due. delta-rs does so only after its own writes."""
        written = self.get_property("delta.checkpointInterval") or ""
        if version % ((written.isdecimal() and int(written)) or _CHECKPOINT_INTERVAL):
            return
        self.table.create_checkpoint()
        self.storage.sync(f"{self.folder}/_delta_log/{version:020}.checkpoint.parquet")
        if self.is_set("delta.enableExpiredLogCleanup", True) and self.understands(LOG_RETENTION):
            self.table.cleanup_metadata()


def _repetitive_columns(rows: pa.Table) -> list[str]:
    """Picks the columns that gain from a dictionary. By default Parquet tries one for all."""
    sample = rows.slice(0, _SAMPLE_ROWS)
    return [
        field.name
        for field, values in zip(sample.schema, sample.columns, strict=True)
        if not pa.types.is_nested(field.type) and 2 * len(values.unique()) <= len(values)
    ]


def _require_plain(table: DeltaTable, url: str) -> None:
    protocol = table.protocol()
    features = sorted(set(protocol.reader_features or ()) - _READABLE_FEATURES)
    features += ["columnMapping"] if protocol.min_reader_version == 2 else []
    features += ["partitioning"] if table.metadata().partition_columns else []
    if features:
        raise LakeError(
            f"another program gave {url} {', '.join(features)}, which changelog-lake cannot read",
            "undo that, as with ALTER TABLE ... DROP FEATURE in Spark, or set another target_table",
        )


def _log_entry(folder: str, version: int) -> str:
    return f"{folder}/_delta_log/{version:020}.json"


def _now() -> int:
    return int(time.time() * 1000)


def _statistics(rows: int, extremes: Sequence[Mapping[str, Mapping[str, Any]]]) -> str:
    statistics: dict[str, Any] = {"numRecords": rows, "minValues": {}, "maxValues": {}}
    for column in _COMMIT_COLUMNS:
        for end, pick in (("min", min), ("max", max)):
            values = [each[column][end] for each in extremes if each[column][end] is not None]
            if values:
                statistics[f"{end}Values"][column] = pick(values)
    return json.dumps(statistics, default=lambda time: time.isoformat().replace("+00:00", "Z"))
