"""Decides which commit times are reliable.

Only LSNs give the order of commits. A time may be 2000-01-01 or stand still, where a replication
origin gave it, and clocks step back. Such a commit happened at some time between its neighbours.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

from pg_changelog.lake import rows
from pg_changelog.lake.engine import Connection, execute
from pg_changelog.lake.history import History
from pg_changelog.lake.names import Position
from pg_changelog.lake.rows import LAST_SEQ

_NEVER_SET = "TIMESTAMPTZ '2000-01-01 00:00:00+00'"
# A time is read before its commit is written, so concurrent commits' times may be out of order.
_OVERTAKING = "INTERVAL 1 SECOND"
_CROWDED = "INTERVAL 100 MILLISECONDS"


class Cut(NamedTuple):
    """A time lies just before one of the commits from `first` to `last`. None means the end."""

    first: int | None
    last: int | None


def load(
    connection: Connection,
    history: History,
    first: Position = (0, 0),
    last: Position = (LAST_SEQ, 0),
) -> None:
    """Makes the table `commits`, with a row for each transaction:

    | version, seq | The position of its last change                                |
    | time         | NULL if it was never set, or is yet to come                    |
    | is_baseline  | Expiry wrote all its rows                                      |
    | rises        | The time is later than all before it, and the next one differs |
    | is_doubtful  | The time is not when it happened                               |
    """
    connection.execute(
        """CREATE OR REPLACE TABLE commits (
        version BIGINT, seq BIGINT, time TIMESTAMPTZ, is_baseline BOOLEAN)"""
    )
    columns = ["_commit_timestamp", "_truncate_reason"]
    for group in rows.groups(history.scan(columns, first, last)):
        connection.register("raw", group)
        connection.execute(
            f"""INSERT INTO commits SELECT _commit_version, max(_sequence),
                max(_commit_timestamp)
                    FILTER (_commit_timestamp > {_NEVER_SET} AND _commit_timestamp < $tomorrow),
                bool_and(_truncate_reason IS NOT DISTINCT FROM 'baseline')
            FROM raw GROUP BY _commit_version""",
            {"tomorrow": datetime.now(UTC) + timedelta(days=1)},
        )
        connection.unregister("raw")
    execute(
        connection,
        f"""CREATE OR REPLACE TABLE commits AS
        WITH whole AS (
            SELECT version, max(seq) AS seq, max(time) AS time, bool_and(is_baseline) AS is_baseline
            FROM commits GROUP BY version
        ), compared AS (
            SELECT *, lead(time) OVER (ORDER BY version) AS next, coalesce(
                max(time) OVER (ORDER BY version ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW),
                {_NEVER_SET}) AS latest
            FROM whole
        ), bounded AS (
            SELECT *, min(time) FILTER (time > latest)
                OVER (ORDER BY version DESC ROWS UNBOUNDED PRECEDING) AS bound
            FROM compared
        )
        SELECT version, seq, time, is_baseline,
            coalesce(time > latest AND time IS DISTINCT FROM next, false) AS rises,
            time IS NULL OR time < latest - {_OVERTAKING}
                OR (time = latest AND coalesce(bound > time + {_CROWDED}, true)) AS is_doubtful
        FROM bounded""",
    )


def cut_at(connection: Connection, moment: datetime) -> Cut:
    """Places a time before the first later commit, or before any doubtful ones leading to it."""
    [(first, last)] = connection.execute(
        f"""WITH later AS (SELECT min(version) AS lsn FROM commits WHERE time > $moment),
        earlier AS (SELECT commits.* FROM commits, later WHERE version < coalesce(lsn, {LAST_SEQ})),
        sure AS (SELECT coalesce(max(version), 0) AS lsn FROM earlier WHERE NOT is_doubtful)
        SELECT (SELECT min(version) FROM earlier, sure WHERE version > lsn), (FROM later)""",
        {"moment": moment},
    ).fetchall()
    return Cut(first or last, last)


def span(connection: Connection) -> tuple[datetime | None, datetime | None]:
    """Returns the earliest and the latest reliable time."""
    query = "SELECT min(time), max(time) FROM commits WHERE NOT is_doubtful"
    first, last = connection.sql(query).to_arrow_table().columns
    return first[0].as_py(), last[0].as_py()


def straighten(connection: Connection, after: datetime | None) -> None:
    """Makes each time in `commits` later than `after` and the one before, by the least step."""
    connection.register("start", pa.table({"time": pa.array([after], pa.timestamp("us", "UTC"))}))
    execute(
        connection,
        f"""CREATE OR REPLACE TABLE commits AS
        SELECT version, make_timestamptz(n + greatest(
            max(epoch_us(time) - n) OVER (ORDER BY version),
            (SELECT epoch_us(coalesce(time, {_NEVER_SET})) FROM start))) AS time
        FROM (SELECT *, row_number() OVER (ORDER BY version) AS n FROM commits)""",
    )
    connection.unregister("start")
