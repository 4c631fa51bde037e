"""SQL that turns a finished replay into the rows of a slowly changing dimension."""

from pg_changelog.lake import cells
from pg_changelog.lake.engine import execute
from pg_changelog.lake.replay import Replay

LONG_ENDED = -1
"""The `end_version` of a version that was already closed in the target."""


def keep_row_ids(replay: Replay) -> None:
    """Type 1: gives a new version the `row_id` of the row in `seeds` that had its key."""
    if replay.shape.key:
        execute(
            replay.connection,
            f"""UPDATE state SET row_id = gone.row_id
            FROM (
                SELECT {cells.key(replay.key_of(replay.shape.key))} AS key, min(rowid) AS place
                FROM state WHERE row_id IS NULL GROUP BY key
            ) fresh JOIN (
                SELECT key, min(row_id) AS row_id FROM seeds ANTI JOIN state USING (row_id)
                GROUP BY key
            ) gone USING (key)
            WHERE state.rowid = fresh.place""",
        )


def join_versions(replay: Replay) -> None:
    """Type 2: drops versions that no commit saw, and joins those with equal tracked columns."""
    execute(
        replay.connection,
        f"""CREATE TABLE spans AS
        WITH recent AS (
            SELECT rowid AS place, row_id IS NULL AS is_new, version, end_version, is_quiet,
                   {cells.key(replay.key_of(replay.shape.key))} AS key,
                   {cells.digest(replay.tracked_cells())} AS tracked
            FROM state WHERE end_version IS DISTINCT FROM {LONG_ENDED}
        ), lasting AS (
            SELECT *, bool_and(is_quiet) OVER (PARTITION BY key, is_new, version) AS all_quiet
            FROM recent QUALIFY NOT is_new OR end_version IS DISTINCT FROM version
        ), marked AS (
            SELECT place, key, row_number() OVER life AS n,
                   is_new AND key IS NOT NULL AND lag(end_version) OVER life = version
                       AND (all_quiet OR lag(tracked) OVER life = tracked) AS continues
            FROM lasting WINDOW life AS (PARTITION BY key ORDER BY is_new, version, place)
        )
        SELECT arg_min(place, n) AS first_place, arg_max(place, n) AS last_place FROM (
            SELECT *, count_if(continues IS NOT true) OVER (PARTITION BY key ORDER BY n) AS span
            FROM marked
        ) GROUP BY key, span""",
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
