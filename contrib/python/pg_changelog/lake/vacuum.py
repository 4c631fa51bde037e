"""Deletes the files that a Delta table no longer needs."""

import contextlib
import posixpath
from urllib.parse import unquote

from pg_changelog.lake.delta import FILE_RETENTION, LOG_RETENTION, Delta
from pg_changelog.lake.errors import report
from pg_changelog.lake.storage import Storage


def vacuum(storage: Storage, folder: str) -> None:
    """Removed files, and those that a killed writer left, go once they are old enough.

    delta-rs judges files by the version that its handle holds, so it only proposes them.
    """
    if not (delta := Delta.open(storage, folder)):
        return
    for period in (FILE_RETENTION, LOG_RETENTION):
        if not delta.understands(period):
            report(
                "warning",
                f"{delta.url} has {period} = {delta.get_property(period)!r}, which changelog-lake "
                "cannot read, so it deletes nothing by that period",
                "write it in lower case and with one unit, as in: interval 30 days",
            )
    unneeded = delta.understands(FILE_RETENTION) and delta.table.vacuum(dry_run=True, full=True)
    # Listing takes long enough for another program to restore an old version.
    if not unneeded or not (latest := Delta.open(storage, folder)):
        return
    # By the last part, since another program may spell a file's path in full.
    live = {posixpath.basename(unquote(file.name)) for file in latest.files()}
    for name in unneeded:
        if posixpath.basename(name) not in live:
            with contextlib.suppress(FileNotFoundError):
                storage.delete(f"{folder}/{name}")
