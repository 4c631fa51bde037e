"""Deletes the files that a Delta table no longer needs."""

import contextlib
import posixpath
from urllib.parse import unquote

from pg_changelog.lake.delta import FILE_RETENTION, LOG_RETENTION, Delta
from pg_changelog.lake.errors import report
from pg_changelog.lake.storage import Storage


def vacuum(storage: Storage, folder: str) -> None:
    """Deletes removed files, and those that a killed writer left, once they are old enough.

    delta-rs may judge by an outdated version, so its list is checked against the latest.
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
    # Only base names are compared, since another program may write a file's path in full.
    live = {posixpath.basename(unquote(file.name)) for file in latest.files()}
    for name in unneeded:
        if posixpath.basename(name) not in live:
            with contextlib.suppress(FileNotFoundError):
                storage.delete(f"{folder}/{name}")
