"""Finds the snapshots and files that an Iceberg table no longer needs, by its own properties."""

import posixpath
import time
from collections.abc import Iterable
from contextlib import suppress

from pyiceberg.manifest import read_manifest_list
from pyiceberg.table import Table
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.snapshots import Snapshot, ancestors_of
from pyiceberg.utils.properties import property_as_bool, property_as_int

from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.iceberg.files import Files

_MAX_AGE = "history.expire.max-snapshot-age-ms"
_MIN_KEPT = "history.expire.min-snapshots-to-keep"
_DELETES_METADATA = "write.metadata.delete-after-commit.enabled"
_DAY = 86400
_ORPHAN_SECONDS = 7 * _DAY

DEFAULTS = {
    # Every commit writes the list of all snapshots again, and there may be one each minute.
    _MAX_AGE: str(_DAY * 1000),
    _DELETES_METADATA: "true",
    "write.metadata.previous-versions-max": "20",
}


def _collects_garbage(metadata: TableMetadata) -> bool:
    return property_as_bool(metadata.properties, "gc.enabled", True)


def expired_snapshots(metadata: TableMetadata) -> list[Snapshot]:
    """Tags stay, and so do the newest snapshots of each branch."""
    if not _collects_garbage(metadata):
        return []
    try:
        age = property_as_int(metadata.properties, _MAX_AGE, 5 * _DAY * 1000) or 0
        least = property_as_int(metadata.properties, _MIN_KEPT, 1) or 1
    except ValueError as error:
        raise LakeError(str(error), "correct that property of the table") from None
    now = time.time() * 1000
    kept = {each.snapshot_id for each in metadata.snapshots if each.timestamp_ms >= now - age}
    for ref in metadata.refs.values():
        count = (ref.min_snapshots_to_keep or least) if ref.snapshot_ref_type == "branch" else 1
        for n, each in enumerate(ancestors_of(metadata.snapshot_by_id(ref.snapshot_id), metadata)):
            if n >= count and each.timestamp_ms < now - (ref.max_snapshot_age_ms or 0):
                break
            kept.add(each.snapshot_id)
    return [each for each in metadata.snapshots if each.snapshot_id not in kept]


def reachable(table: Table, snapshots: Iterable[Snapshot]) -> set[str]:
    found = set()
    for snapshot in snapshots:
        found.add(snapshot.manifest_list)
        for manifest in read_manifest_list(table.io.new_input(snapshot.manifest_list)):
            if manifest.manifest_path not in found:
                found.add(manifest.manifest_path)
                found |= {e.data_file.file_path for e in manifest.fetch_manifest_entry(table.io)}
    return found


def delete(files: Files, locations: Iterable[str]) -> None:
    for location in locations:
        with suppress(FileNotFoundError):
            files.delete(location)


def delete_old_metadata(files: Files, before: TableMetadata, after: TableMetadata) -> None:
    if property_as_bool(after.properties, _DELETES_METADATA, False):
        old, new = ({each.metadata_file for each in m.metadata_log} for m in (before, after))
        delete(files, old - new)


def delete_orphans(files: Files, table: Table, prefix: str) -> None:
    """Deletes the data files that a killed writer left. Ours begin with `prefix`."""
    folder, start = posixpath.split(prefix)
    storage, path = files.locate(folder)
    old = {
        entry.base_name
        for entry in storage.entries_in(path)
        if entry.base_name.startswith(start)
        and entry.mtime.timestamp() < time.time() - _ORPHAN_SECONDS
    }
    if old and _collects_garbage(table.metadata):
        live = set(map(posixpath.basename, reachable(table, table.snapshots())))
        delete(files, (f"{folder}/{name}" for name in old - live))
