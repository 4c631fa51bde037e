"""An Iceberg table whose snapshots say the last LSN written to it."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.exceptions import CommitFailedException, NoSuchTableError
from pyiceberg.manifest import FileFormat, ManifestContent
from pyiceberg.schema import Schema
from pyiceberg.table import Table, update
from pyiceberg.table.refs import MAIN_BRANCH
from pyiceberg.table.snapshots import ancestors_of

from pg_changelog.lake.errors import Conflict, LakeError
from pg_changelog.lake.iceberg import schemas, snapshots, vacuum
from pg_changelog.lake.iceberg.files import Files
from pg_changelog.lake.shapes import holds
from pg_changelog.lake.table import DataFile, LakeTable, Origins

LSN = "pg_changelog.lsn"
"""In the summary of each snapshot of ours. As a property, it outlasts their expiry."""

_OURS = "pg_changelog."


class Iceberg(LakeTable):
    _decimals_as_integers = True

    def __init__(self, table: Table, url: str) -> None:
        super().__init__(url)
        self._table = table
        table.io = self._files = Files(dict(table.io.properties))
        self._manifests = snapshots.read(table, table.current_snapshot())
        self._require_readable()
        self._staged = table.schema()
        self._last_id = table.metadata.last_column_id
        self.schema = schemas.to_arrow(self._staged, self.get_property(schemas.PROPERTY))
        summaries = (s.summary for s in ancestors_of(table.current_snapshot(), table.metadata))
        marks = (summary.additional_properties.get(LSN) for summary in summaries if summary)
        self.lsn = int(next(filter(None, marks), self.get_property(LSN) or 0))

    def _require_readable(self) -> None:
        files = [entry.data_file for each in self._manifests for entry in each.entries]
        deletes = (m.entries for m in self._manifests if m.file.content != ManifestContent.DATA)
        if any(deletes):
            self._refuse("delete files", "apply them, as with rewrite_data_files in Spark")
        if any(file.file_format != FileFormat.PARQUET for file in files):
            self._refuse("files that are not Parquet", "write them again as Parquet")

    def require_writable(self) -> None:
        table = self._table
        if table.format_version != 2:
            self._refuse(f"format version {table.format_version}", "go back to version 2")
        if any(table.specs()[m.file.partition_spec_id].fields for m in self._manifests) or (
            table.spec().fields
        ):
            self._refuse("partitioning", "undo that, and write its files again")
        if required := [field.name for field in table.schema().fields if field.required]:
            self._refuse(f"NOT NULL on {required[0]}", "undo that")

    def _refuse(self, feature: str, remedy: str) -> None:
        raise LakeError(
            f"another program gave {self.url} {feature}, which changelog-lake cannot honour",
            f"{remedy}, or set another target_table",
        )

    @property
    def version(self) -> object:
        return self._table.metadata_location

    def is_latest(self) -> bool:
        return self._table.catalog.load_table(self._table.name()).metadata_location == self.version

    def files(self) -> list[DataFile]:
        entries = (entry for each in self._manifests for entry in each.entries)
        return [snapshots.to_file(entry, self._staged) for entry in entries]

    def get_property(self, name: str) -> str | None:
        return self._table.properties.get(name)

    def set_property(self, name: str, value: str) -> None:
        self._update(self._definition({name: value}))

    def keeps_files(self, schema: pa.Schema, origins: Origins) -> bool:
        return set(origins.values()) == set(self.schema.names) and all(
            holds(schema.field(new).type, self.schema.field(old).type)
            for new, old in origins.items()
        )

    def stage(self, schema: pa.Schema, origins: Origins) -> None:
        fields = schemas.to_iceberg(schema, self._staged, origins, self._last_id).fields
        known = self._table.metadata.schemas
        new = Schema(*fields, schema_id=max(each.schema_id for each in known) + 1)
        self._staged = next((each for each in known if each.fields == fields), new)
        self._last_id = max(self._last_id, new.highest_field_id)
        super().stage(schema, origins)

    def commit(
        self,
        added: Sequence[DataFile],
        removed: Sequence[DataFile] = (),
        *,
        lsn: int | None = None,
        changes_data: bool = True,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        table, mark = self._table, {LSN: str(self.lsn if lsn is None else lsn)}
        snapshot = snapshots.write(
            table, self._staged, self._manifests, added, removed, mark, changes_data
        )
        retention = ref.model_dump() if (ref := table.metadata.refs.get(MAIN_BRANCH)) else {}
        branch = update.SetSnapshotRefUpdate.model_validate(
            retention
            | {"ref-name": MAIN_BRANCH, "type": "branch", "snapshot-id": snapshot.snapshot_id}
        )
        definition = self._definition({**(properties or {}), **mark})
        self._update([*definition, update.AddSnapshotUpdate(snapshot=snapshot), branch])
        self.lsn = int(mark[LSN])
        self._manifests = snapshots.read(table, snapshot, self._manifests)
        self._forget(removed)

    def _definition(self, properties: Mapping[str, str]) -> list[Any]:
        """Repeats all our properties, since no requirement can keep another writer off them."""
        metadata = self._table.metadata
        ours = {name: text for name, text in metadata.properties.items() if name.startswith(_OURS)}
        ours |= {schemas.PROPERTY: schemas.describe(self.schema), **properties}
        updates: list[Any] = [update.SetPropertiesUpdate(updates=ours)]
        if not metadata.schema_by_id(id := self._staged.schema_id):
            updates.append(update.AddSchemaUpdate(schema_=self._staged))
            id = -1
        if id != metadata.current_schema_id:
            updates.append(update.SetCurrentSchemaUpdate(schema_id=id))
        return updates

    def _update(self, updates: Sequence[Any]) -> None:
        table, before = self._table, self._table.metadata
        requirements = (
            update.AssertTableUUID(uuid=before.table_uuid),
            update.AssertRefSnapshotId(ref=MAIN_BRANCH, snapshot_id=before.current_snapshot_id),
            update.AssertCurrentSchemaId(current_schema_id=before.current_schema_id),
            update.AssertLastAssignedFieldId(last_assigned_field_id=before.last_column_id),
            update.AssertDefaultSpecId(default_spec_id=before.default_spec_id),
        )
        try:
            answer = table.catalog.commit_table(table, requirements, tuple(updates))
        except (CommitFailedException, NoSuchTableError) as error:
            raise Conflict(self.url) from error
        table.metadata, table.metadata_location = answer.metadata, answer.metadata_location
        vacuum.delete_old_metadata(self._files, before, table.metadata)

    def vacuum(self) -> None:
        if not self.is_latest():
            raise Conflict(self.url)
        table = self._table
        if expired := vacuum.expired_snapshots(table.metadata):
            theirs = vacuum.reachable(table, expired)
            ids = [each.snapshot_id for each in expired]
            self._update([update.RemoveSnapshotsUpdate(snapshot_ids=ids)])
            vacuum.delete(self._files, theirs - vacuum.reachable(table, table.snapshots()))
        vacuum.delete_orphans(self._files, table, self._prefix)

    @property
    def _prefix(self) -> str:
        """Tells this table's data files from those of another table in the same folder."""
        return f"{self._table.location().rstrip('/')}/data/{self._table.metadata.table_uuid}-"

    def _input(self, name: str) -> pa.NativeFile:
        storage, path = self._files.locate(name)
        return storage.open(path)

    @contextmanager
    def _new_file(self) -> Iterator[tuple[str, pa.NativeFile]]:
        name = f"{self._prefix}{uuid.uuid4().hex}.parquet"
        storage, path = self._files.locate(name)
        with storage.create(path) as sink:
            yield name, sink
        storage.sync(path)

    @property
    def _file_schema(self) -> pa.Schema:
        return schemas.for_files(self._staged)

    def _names_in(self, file: pq.ParquetFile) -> dict[str, str]:
        stored = {(f.metadata or {}).get(schemas.FIELD_ID): f.name for f in file.schema_arrow}
        if stored.keys() == {None}:  # It was written without Iceberg, and added later.
            return super()._names_in(file)
        ids = {schemas.name_of(f): str(f.field_id).encode() for f in self._staged.fields}
        return {name: stored[id] for name, id in ids.items() if id in stored}
