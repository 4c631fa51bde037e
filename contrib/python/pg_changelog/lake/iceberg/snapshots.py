"""Reads a snapshot's files from its manifests, and writes the manifests of the next one.

pyiceberg's own writers repeat a commit that lost a race, which would add the same rows twice. They
also cannot mark a compaction as one, so that streaming readers may skip it.
"""

import uuid
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pyiceberg import manifest
from pyiceberg.conversions import from_bytes, to_bytes
from pyiceberg.manifest import ManifestEntry, ManifestEntryStatus, ManifestFile
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.typedef import Record
from pyiceberg.types import LongType

from pg_changelog.lake.table import COMMIT_COLUMNS, DataFile

_MANY_MANIFESTS = 16
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Manifest(NamedTuple):
    file: ManifestFile
    entries: list[ManifestEntry]
    """The live ones."""


def read(table: Table, snapshot: Snapshot | None, known: Sequence[Manifest] = ()) -> list[Manifest]:
    if not snapshot:
        return []
    entries = {each.file.manifest_path: each.entries for each in known}
    return [
        Manifest(file, entries.get(file.manifest_path) or file.fetch_manifest_entry(table.io))
        for file in manifest.read_manifest_list(table.io.new_input(snapshot.manifest_list))
    ]


def to_file(entry: ManifestEntry, schema: Schema) -> DataFile:
    file, statistics = entry.data_file, {}
    for field in (field for field in schema.fields if field.name in COMMIT_COLUMNS):
        for end, bounds in (("min", file.lower_bounds), ("max", file.upper_bounds)):
            if bound := (bounds or {}).get(field.field_id):
                value: Any = from_bytes(LongType(), bound)
                if field.name == "_commit_timestamp":
                    value = _EPOCH + timedelta(microseconds=value)
                statistics[f"{end}.{field.name}"] = value
    return DataFile(file.file_path, file.file_size_in_bytes, file.record_count, statistics)


def _from_file(file: DataFile, schema: Schema) -> manifest.DataFile:
    def bounds(end: str) -> dict[int, bytes]:
        found: Any = (
            (field, file.statistics.get(f"{end}.{field.name}")) for field in schema.fields
        )
        return {f.field_id: to_bytes(f.field_type, at) for f, at in found if at is not None}

    return manifest.DataFile.from_args(
        content=manifest.DataFileContent.DATA,
        file_path=file.name,
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=file.rows,
        file_size_in_bytes=file.size,
        lower_bounds=bounds("min"),
        upper_bounds=bounds("max"),
    )


def write(
    table: Table,
    schema: Schema,
    current: Sequence[Manifest],
    added: Sequence[DataFile],
    removed: Sequence[DataFile],
    summary: Mapping[str, str],
    changes_data: bool,
) -> Snapshot:
    """Writes the files of a snapshot that follows the table's current one."""
    metadata, gone = table.metadata, {file.name for file in removed}
    id, sequence = metadata.new_snapshot_id(), metadata.next_sequence_number()
    kept, rewritten = _split([each for each in current if each.entries], gone)
    files = [each.file for each in kept]
    if added or rewritten:
        files.append(_write_manifest(table, schema, id, rewritten, added, gone))
    location = _location(table, f"snap-{id}-0-{uuid.uuid4()}.avro")
    parent = metadata.current_snapshot_id
    with manifest.write_manifest_list(
        2, table.io.new_output(location), id, parent, sequence, "deflate"
    ) as writer:
        writer.add_manifests(files)
    operation = Operation.OVERWRITE if removed else Operation.APPEND
    counts = _counts(current, added, removed)
    return Snapshot(
        snapshot_id=id,
        parent_snapshot_id=parent,
        sequence_number=sequence,
        manifest_list=location,
        summary=Summary(operation if changes_data else Operation.REPLACE, **counts, **summary),
        schema_id=schema.schema_id,
    )


def _split(
    current: Sequence[Manifest], gone: Collection[str]
) -> tuple[list[Manifest], list[Manifest]]:
    """Returns the manifests that stay, and those that go into the new one."""
    kept: list[Manifest] = []
    rewritten: list[Manifest] = []
    for each in current:
        loses = any(entry.data_file.file_path in gone for entry in each.entries)
        (rewritten if loses or len(current) >= _MANY_MANIFESTS else kept).append(each)
    return kept, rewritten


def _write_manifest(
    table: Table,
    schema: Schema,
    id: int,
    rewritten: Sequence[Manifest],
    added: Sequence[DataFile],
    gone: Collection[str],
) -> ManifestFile:
    output = table.io.new_output(_location(table, f"{uuid.uuid4()}-m0.avro"))
    with manifest.write_manifest(2, table.spec(), schema, output, id, "deflate") as writer:
        for entry in (entry for each in rewritten for entry in each.entries):
            (writer.delete if entry.data_file.file_path in gone else writer.existing)(entry)
        for file in added:
            own = _from_file(file, schema)
            writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=own))
    return writer.to_manifest_file()


def _location(table: Table, name: str) -> str:
    return table.location_provider().new_metadata_location(name)


def _counts(
    current: Sequence[Manifest], added: Sequence[DataFile], removed: Sequence[DataFile]
) -> dict[str, str]:
    before = [entry.data_file for each in current for entry in each.entries]
    measures = {
        ("added-data-files", "deleted-data-files", "total-data-files"): (
            len(added),
            len(removed),
            len(before),
        ),
        ("added-records", "deleted-records", "total-records"): (
            sum(file.rows for file in added),
            sum(file.rows for file in removed),
            sum(file.record_count for file in before),
        ),
        ("added-files-size", "removed-files-size", "total-files-size"): (
            sum(file.size for file in added),
            sum(file.size for file in removed),
            sum(file.file_size_in_bytes for file in before),
        ),
    }
    counts = dict.fromkeys(
        ("total-delete-files", "total-position-deletes", "total-equality-deletes"), "0"
    )
    for names, (more, fewer, earlier) in measures.items():
        counts |= zip(names, map(str, (more, fewer, earlier + more - fewer)), strict=True)
    return counts
