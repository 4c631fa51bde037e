"""A Delta table that knows the last LSN written to it."""

import json
import posixpath
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import (
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    Schema,
    TableFeatures,
    Transaction,
)
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction

from pg_changelog.lake import features
from pg_changelog.lake.errors import Conflict, LakeError, report
from pg_changelog.lake.storage import Storage
from pg_changelog.lake.table import COMMIT_COLUMNS, DataFile, LakeTable, Origins

APPLICATION = "pg_changelog"
_CHECKPOINT_INTERVAL = 20
# Spark accepts other spellings too, for which delta-rs silently uses a shorter period.
_PERIOD = re.compile(r"interval \d+ ((nano|micro|milli)?second|minute|hour|day|week)s?")
_NO_HOOKS = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
# delta-rs changes a schema only in an overwrite, which removes the files that match a filter.
_NO_ROW = [("_commit_version", "<", "0")]

LOG_RETENTION = "delta.logRetentionDuration"
FILE_RETENTION = "delta.deletedFileRetentionDuration"


class Delta(LakeTable):
    def __init__(self, storage: Storage, folder: str, table: DeltaTable) -> None:
        super().__init__(storage.url(folder))
        self.storage = storage
        self.folder = folder
        self.table = table
        self.lsn = table.transaction_version(APPLICATION) or 0
        self.schema = self._published = pa.schema(table.schema().to_arrow())
        self._files: tuple[int, list[DataFile]] | None = None
        self._last_entry: tuple[str, bytes] | None = None

    @classmethod
    def open(cls, storage: Storage, folder: str) -> "Delta | None":
        if not storage.exists(f"{folder}/_delta_log"):
            return None
        try:
            table = DeltaTable(storage.url(folder), storage_options=storage.delta_options)
        except TableNotFoundError:  # Its creator was killed before the first commit.
            return None
        features.require_readable(table, storage.url(folder))
        return cls(storage, folder, table)

    @classmethod
    def create(
        cls, storage: Storage, folder: str, schema: pa.Schema, properties: Mapping[str, str]
    ) -> "Delta":
        storage.make_folder(folder)
        configuration = {
            # Statistics of extreme dates and decimals break writers and readers.
            "delta.dataSkippingStatsColumns": ",".join(COMMIT_COLUMNS),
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
    def version(self) -> int:
        return self.table.version()

    @property
    def is_append_only(self) -> bool:
        return self.is_set("delta.appendOnly", False)

    def require_writable(self) -> None:
        features.require_writable(self.table, self.url)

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
        return latest is not None and latest.version == self.version

    def files(self) -> list[DataFile]:
        if not self._files or self._files[0] != self.version:
            actions = pa.table(self.table.get_add_actions(flatten=True)).to_pylist()
            files = [
                DataFile(a["path"], a["size_bytes"], a["num_records"] or 0, a) for a in actions
            ]
            self._files = self.version, files
        return list(self._files[1])

    def keeps_files(self, schema: pa.Schema, origins: Origins) -> bool:
        """Files know their columns by name and type, so columns can only be added."""
        if not all(
            origins.get(old.name) == old.name and schema.field(old.name).type == old.type
            for old in self.schema
        ):
            return False
        return self._only_adds(schema) or not self.table.file_uris(file_pruning_predicate=_NO_ROW)

    def _only_adds(self, schema: pa.Schema) -> bool:
        new = {field.name: (field.type, field.metadata or {}) for field in schema}
        return all(new.get(old.name) == (old.type, old.metadata or {}) for old in self._published)

    def _input(self, name: str) -> pa.NativeFile:
        return self.storage.open(f"{self.folder}/{name}")

    @contextmanager
    def _new_file(self) -> Iterator[tuple[str, pa.NativeFile]]:
        name = f"part-{uuid.uuid4()}.parquet"
        with self.storage.create(f"{self.folder}/{name}") as sink:
            yield name, sink
        self.storage.sync(f"{self.folder}/{name}")

    def commit(
        self,
        added: Sequence[DataFile],
        removed: Sequence[DataFile] = (),
        *,
        lsn: int | None = None,
        changes_data: bool = True,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        self._forget(removed)
        replaces_all = len(removed) == len(self.files()) > 0 and self.schema != self._published
        is_new = replaces_all or not self._only_adds(self.schema)
        if is_new:
            self._allow_naive_timestamps()
        else:
            self._add_columns()
        for name, value in (properties or {}).items():
            if value != self.get_property(name):
                self.set_property(name, value)
        adds = [AddAction(f.name, f.size, {}, _now(), changes_data, _statistics(f)) for f in added]
        if is_new and len(removed) in (0, len(self.files())):
            return self._overwrite(adds, None if removed else _NO_ROW, lsn)
        if is_new:  # An overwrite cannot remove single files.
            self._overwrite([], _NO_ROW, None)
        removes = [RemoveAction(f.name, changes_data, _now(), f.size, {}) for f in removed]
        with self._committing(lsn) as keywords:
            schema = self.table.schema()
            self.table.create_write_transaction([*removes, *adds], "append", schema, **keywords)
        self._published = self.schema

    def _overwrite(self, adds: Sequence[AddAction], matching: Any, lsn: int | None) -> None:
        with self._committing(lsn) as keywords:
            self.table.create_write_transaction(
                list(adds), "overwrite", self.schema, None, matching, **keywords
            )
        self._published = self.schema

    def _add_columns(self) -> None:
        known = set(self._published.names)
        if new := [field for field in self.schema if field.name not in known]:
            with self._committing(None) as keywords:
                self.table.alter.add_columns(Schema.from_arrow(pa.schema(new)).fields, **keywords)

    def _allow_naive_timestamps(self) -> None:
        """delta-rs does not add this feature in an overwrite."""
        naive = pa.timestamp("us")
        needs_feature = any(type in (naive, pa.list_(naive)) for type in self.schema.types)
        if needs_feature and "timestampNtz" not in (self.table.protocol().reader_features or ()):
            with self._committing(None) as keywords:
                self.table.alter.add_feature(
                    TableFeatures.TimestampWithoutTimezone, True, **keywords
                )

    def set_property(self, name: str, value: str) -> None:
        with self._committing(None) as keywords:
            self.table.alter.set_table_properties(
                {name: value}, raise_if_not_exists=False, **keywords
            )

    def vacuum(self) -> None:
        """delta-rs may judge by an outdated version, so its list is checked against the latest."""
        if not (delta := Delta.open(self.storage, self.folder)):
            return
        for period in (FILE_RETENTION, LOG_RETENTION):
            if not delta.understands(period):
                report(
                    "warning",
                    f"{delta.url} has {period} = {delta.get_property(period)!r}, which "
                    "changelog-lake cannot read, so it deletes nothing by that period",
                    "write it in lower case and with one unit, as in: interval 30 days",
                )
        unneeded = delta.understands(FILE_RETENTION) and delta.table.vacuum(dry_run=True, full=True)
        # Listing takes long enough for another program to restore an old version.
        if not unneeded or not (latest := Delta.open(self.storage, self.folder)):
            return
        # Only base names are compared, since another program may write a path in full.
        live = {posixpath.basename(unquote(file.name)) for file in latest.files()}
        for name in unneeded:
            if posixpath.basename(name) not in live:
                with suppress(FileNotFoundError):
                    self.storage.delete(f"{self.folder}/{name}")

    def _require_last_entry(self) -> None:
        """On S3, Spark by default writes a commit without checking that its version is free."""
        if self._last_entry:
            path, content = self._last_entry
            if self.storage.read(path) not in (content, None):
                raise Conflict(self.url)

    @contextmanager
    def _committing(self, lsn: int | None) -> Iterator[dict[str, Any]]:
        """Yields a commit's keywords. Retries are off, or two writers could add the same rows."""
        self._require_last_entry()
        version = self.version + 1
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
        self.storage.sync(entry := _log_entry(self.folder, version))
        if self.storage.location.startswith("s3:"):
            self._last_entry = entry, self.storage.read(entry) or b""
        if self.version != version:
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


def _log_entry(folder: str, version: int) -> str:
    return f"{folder}/_delta_log/{version:020}.json"


def _now() -> int:
    return int(time.time() * 1000)


def _statistics(file: DataFile) -> str:
    statistics: dict[str, Any] = {"numRecords": file.rows, "minValues": {}, "maxValues": {}}
    for key, value in file.statistics.items():
        end, _, column = key.partition(".")
        statistics[f"{end}Values"][column] = value
    return json.dumps(statistics, default=lambda time: time.isoformat().replace("+00:00", "Z"))
