"""Replaces a history's old rows with a baseline: the table as it was after the last of them."""

import itertools
import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake import engine, rows
from pg_changelog.lake.errors import Unreplayable, report
from pg_changelog.lake.history import History, as_stored
from pg_changelog.lake.progress import Source
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.rows import LAST_SEQ, Stamp

_BASELINE = "baseline"


def expire(history: History, source: Source, days: float, limit: int) -> None:
    """Keeps every view of the last `days`, and all rows after the LSN `limit`."""
    delta, now = history.delta, datetime.now(UTC)
    if not delta or not math.isfinite(days) or days > now.toordinal() - 2:
        return
    cutoff = now - timedelta(days)
    # A baseline is as large as the table, so it is not worth writing for a few minutes' rows.
    overdue = cutoff - timedelta(min(1, days / 10))
    oldest = (file.statistics.get("min._commit_timestamp") for file in delta.files())
    if all(time and time >= overdue for time in oldest):
        return
    cut = _find_cut(history, cutoff, overdue, limit)
    if not cut:
        return
    if delta.is_set("delta.appendOnly", False):
        hint = 'set that property to false, or retention_days = "forever"'
        return report("warning", f"{delta.url} has delta.appendOnly, so no row of it expires", hint)
    replaced = [file for file in delta.files() if file.may_hold(0, cut.lsn)]
    schema, is_old = history.schema, rows.up_to((cut.lsn, LAST_SEQ))
    straddling = (file.name for file in replaced if file.may_hold(cut.lsn + 1, LAST_SEQ))
    kept = (
        pa.table(batch).filter(~is_old).to_batches() for batch in delta.read(straddling, schema)
    )
    written = delta.write(itertools.chain.from_iterable(kept), schema)
    written += delta.write(_baseline(history, source, cut), schema)
    delta.commit(written, replaced)


def _find_cut(history: History, cutoff: datetime, overdue: datetime, limit: int) -> Stamp | None:
    """The last change that can go. Commit times do not strictly rise, so it goes by the LSNs."""
    columns = ["_commit_timestamp", "_truncate_reason"]
    time, reason = map(pc.field, columns)
    for batch in history.scan(columns):
        young = pa.table(batch).filter(time >= cutoff)
        if young.num_rows:
            limit = min(limit, pc.min(young["_commit_version"]).as_py() - 1)
    is_due, cut = False, None
    latest_first = [("_commit_version", "descending"), ("_sequence", "descending")]
    for batch in history.scan(columns, last=(limit, LAST_SEQ)):
        old = pa.table(batch).filter(reason.is_null() | (reason != _BASELINE))
        is_due = is_due or old.filter(time < overdue).num_rows > 0
        for row in old.sort_by(latest_first).slice(0, 1).to_pylist():
            stamp = Stamp(row["_commit_version"], row["_sequence"], row["_commit_timestamp"])
            cut = stamp if cut is None or stamp.position > cut.position else cut
    return cut if is_due else None


def _baseline(history: History, source: Source, cut: Stamp) -> Iterator[pa.RecordBatch]:
    yield cut.truncate(_BASELINE)
    with engine.connect() as connection:
        replay = Replay(connection, history)
        try:
            replay.run(cut.position)
        except Unreplayable:
            # There was no view to keep, and there must not seem to be one afterwards.
            history.gaps[cut.position] = "the expired changes did not determine its rows"
            history.save_record(source)
            return
        for batch in replay.rows():
            yield as_stored(cut.label(batch, "INSERT", _BASELINE), replay.shape)
