"""Replaces a history's old rows with a baseline: the table as it was after the last of them."""

import itertools
import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from pg_changelog.lake import engine, rows, timeline
from pg_changelog.lake.errors import report
from pg_changelog.lake.gaps import Gap
from pg_changelog.lake.history import History, as_stored
from pg_changelog.lake.progress import Source
from pg_changelog.lake.replay import replayed
from pg_changelog.lake.rows import LAST_SEQ, Stamp

_BASELINE = "baseline"


def expire(history: History, source: Source, days: float, limit: int) -> None:
    """Keeps every view of the last `days`, and all rows after the LSN `limit`."""
    target, now = history.target, datetime.now(UTC)
    if not target or not math.isfinite(days) or days > now.toordinal() - 2:
        return
    cutoff = now - timedelta(days)
    # A baseline is as large as the table, so it is not worth writing for a few minutes' rows.
    overdue = cutoff - timedelta(min(1, days / 10))
    oldest = (file.statistics.get("min._commit_timestamp") for file in target.files())
    if all(time and time >= overdue for time in oldest):
        return
    cut = _find_cut(history, cutoff, overdue, limit)
    if not cut:
        return
    if target.is_append_only:
        hint = 'set that property to false, or retention_days = "forever"'
        message = f"{target.url} has delta.appendOnly, so no row of it expires"
        return report("warning", message, hint)
    replaced = [file for file in target.files() if file.may_hold(0, cut.lsn)]
    schema, is_old = history.schema, rows.up_to((cut.lsn, LAST_SEQ))
    straddling = (file for file in replaced if file.may_hold(cut.lsn + 1, LAST_SEQ))
    kept = (
        pa.table(batch).filter(~is_old).to_batches() for batch in target.read(straddling, schema)
    )
    written = target.write(itertools.chain.from_iterable(kept))
    written += target.write(_baseline(history, source, cut))
    target.commit(written, replaced)


def _find_cut(history: History, cutoff: datetime, overdue: datetime, limit: int) -> Stamp | None:
    """Finds the last change to expire. One with a doubtful time expires only with a later one."""
    with engine.connect() as connection:
        timeline.load(connection, history)
        found = connection.sql(
            """WITH old AS (
                FROM commits
                WHERE rises AND NOT is_baseline AND time < $cutoff AND version <= $limit)
            SELECT version, seq, time FROM old WHERE (SELECT min(time) FROM old) < $overdue
            ORDER BY version DESC LIMIT 1""",
            params={"cutoff": cutoff, "overdue": overdue, "limit": limit},
        ).to_arrow_table()
    return next((Stamp(*row.values()) for row in found.to_pylist()), None)


def _baseline(history: History, source: Source, cut: Stamp) -> Iterator[pa.RecordBatch]:
    yield cut.truncate(_BASELINE)
    with replayed(history, cut.position, bears_gaps=True) as replay:
        for batch in replay.rows():
            yield as_stored(cut.label(batch, "INSERT", _BASELINE), replay.shape)
    # Without a gap, the baseline would pass for all the rows.
    cause = "the expired changes did not determine its rows"
    history.gaps |= {Gap(cut.position, cause, part) for part in replay.open_gaps}
    history.created = None
    history.save_record(source)
