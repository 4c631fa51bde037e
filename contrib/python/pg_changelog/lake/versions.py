"""SQL that turns a finished replay into the rows of a slowly changing dimension."""

from collections.abc import Collection

from pg_changelog.lake import cells
from pg_changelog.lake.engine import execute, link_to_roots, value
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.shapes import DROPPED

LONG_ENDED = -1
"""The `end_version` of a version that was already closed in the target."""


def keep_row_ids(replay: Replay) -> None:
    """Type 1: gives a new version the `row_id` of the row in `seeds` that had its key."""
    if any(replay.shape.keys.each):
        execute(
            replay.connection,
            f"""UPDATE state SET row_id = gone.row_id
            FROM (
                SELECT {replay.key(replay.shape.keys)} AS key, min(rowid) AS place
                FROM state WHERE row_id IS NULL GROUP BY key
            ) fresh JOIN (
                SELECT key, min(row_id) AS row_id FROM seeds ANTI JOIN state USING (row_id)
                GROUP BY key
            ) gone USING (key)
            WHERE state.rowid = fresh.place""",
        )


def _among(column: str, lsns: Collection[int]) -> str:
    return f"list_contains({sorted(lsns)}::BIGINT[], {column})"


def _learn_from_reloads(replay: Replay) -> None:
    """Gives a version that a reload ended the values which it lacked, as of an added column."""
    ended = f"end_version > version AND {_among('end_version', replay.truncates.lsns)}"
    numbers = [n for n, column in enumerate(replay.columns) if column.id != DROPPED]
    if not numbers or not replay.truncates.lsns:
        return
    lacks = ", ".join(f"bool_or(c{n} IS NULL)" for n in numbers)
    [found] = execute(replay.connection, f"SELECT {lacks} FROM state WHERE {ended}").fetchall()
    unknown = [n for n, is_unknown in zip(numbers, found, strict=True) if is_unknown]
    if not unknown:
        return
    rest = cells.digest([n for n in numbers if n not in unknown])
    filled = ", ".join(f"c{n} = coalesce(state.c{n}, later.c{n})" for n in unknown)
    execute(
        replay.connection,
        f"""UPDATE state SET {filled}
        FROM (
            SELECT rowid AS place, end_version AS lsn, {rest} AS rest,
                row_number() OVER (PARTITION BY rest, end_version) AS twin
            FROM state WHERE {ended}
        ) earlier JOIN (
            SELECT *, version AS lsn, {rest} AS rest,
                row_number() OVER (PARTITION BY rest, version) AS twin
            FROM state WHERE row_id IS NULL AND end_version IS DISTINCT FROM version
        ) later USING (lsn, rest, twin)
        WHERE state.rowid = earlier.place""",
    )


def _link_versions(replay: Replay) -> None:
    """Makes `successions`, in which each lasting version points to the first that it continues.

    Equal rows without a key are paired one to one. A reload of the whole table may come from a new
    server, where the partitions have other ids.
    """

    def key_at(lsn: str) -> str:
        part = f"if({_among(lsn, replay.truncates.whole_lsns)}, NULL, part)"
        return replay.key(replay.shape.keys, part)

    execute(
        replay.connection,
        f"""CREATE TABLE successions AS
        WITH recent AS (
            SELECT rowid AS n, row_id IS NULL AS is_new, version, end_version, is_quiet,
                   {key_at("version")} AS first_key, {key_at("end_version")} AS last_key,
                   {cells.digest(replay.tracked_cells(), "NULL")} AS tracked
            FROM state WHERE end_version IS DISTINCT FROM {LONG_ENDED}
        ), lasting AS (
            SELECT *, bool_and(is_quiet) OVER (PARTITION BY first_key, is_new, version) AS all_quiet
            FROM recent QUALIFY NOT is_new OR end_version IS DISTINCT FROM version
        ), earlier AS (
            SELECT *, row_number()
                OVER (PARTITION BY last_key, end_version ORDER BY tracked, n) AS twin
            FROM lasting WHERE end_version IS NOT NULL
        ), later AS (
            SELECT *, row_number()
                OVER (PARTITION BY first_key, is_new, version ORDER BY tracked, n) AS twin
            FROM lasting
        )
        SELECT later.n, later.is_new, later.version,
            if(later.all_quiet OR later.tracked = earlier.tracked,
                coalesce(earlier.n, later.n), later.n) AS root
        FROM later LEFT JOIN earlier ON later.is_new AND later.first_key = earlier.last_key
            AND later.version = earlier.end_version AND later.twin = earlier.twin""",
    )
    link_to_roots(replay.connection, "successions", "root")


def join_versions(replay: Replay) -> None:
    """Type 2: drops versions that no commit saw, and joins those with equal tracked columns."""
    if not value(replay.connection, "SELECT count(end_version) FROM state"):
        return
    _learn_from_reloads(replay)
    _link_versions(replay)
    execute(
        replay.connection,
        """CREATE TABLE spans AS
        SELECT root AS first_place, arg_max(n, (is_new, version)) AS last_place
        FROM successions GROUP BY root""",
    )
    execute(
        replay.connection,
        f"""CREATE OR REPLACE TABLE state AS
        FROM state WHERE end_version = {LONG_ENDED}
        UNION ALL
        SELECT newest.* REPLACE (oldest.row_id AS row_id, oldest.started AS started) FROM spans
        JOIN state oldest ON oldest.rowid = first_place
        JOIN state newest ON newest.rowid = last_place""",
    )
