"""SQL that finds, for each version of a row, the change that ended it and the version before it.

It reads the table `work`: the rows that were live, of kind SEED, and the changes of one shape.
It sorts only narrow tables; the values stay where they are until `ended_versions` joins them.
"""

from collections.abc import Sequence

import pyarrow as pa

from pg_changelog.lake import cells
from pg_changelog.lake.engine import Connection, execute, link_to_roots, value

_PUTS = "kind IN ('SEED', 'INSERT', 'UPDATE_AFTER')"


def only_inserts(connection: Connection, key: Sequence[int]) -> bool:
    """Whether `work` is a first copy: inserts that end no row, after any truncates.

    `key` has the cells in which two rows of a partition must differ for that, if any.
    """
    [(others, first, emptied)] = execute(
        connection,
        """SELECT count(*) FILTER (kind NOT IN ('INSERT', 'TRUNCATE')),
            min((version, seq, rank)) FILTER (kind = 'INSERT'),
            max((version, seq, rank)) FILTER (kind = 'TRUNCATE') FROM work""",
    ).fetchall()
    if others or (first and emptied and emptied >= first):
        return False
    identity = f"hash(part, {', '.join(f'c{n}' for n in key)})"
    are_distinct = f"SELECT count(*) = count(DISTINCT {identity}) FROM work WHERE kind = 'INSERT'"
    return not key or bool(value(connection, are_distinct))


def order_events(connection: Connection, key: str, has_key: str, width: int) -> None:
    """`key` and `has_key` are SQL, since they may differ from one partition to the next."""
    execute(
        connection,
        f"""CREATE OR REPLACE TABLE events AS
        SELECT rowid AS place, kind, part, version, seq, started, {_PUTS} AS puts,
               {key} AS key, {has_key} AS has_key,
               kind = 'UPDATE_AFTER' AND {cells.any_unknown(range(width))} AS is_partial, rank
        FROM work""",
    )
    execute(
        connection,
        """CREATE OR REPLACE TABLE events AS
        SELECT *, row_number() OVER in_order AS n,
               kind = 'UPDATE_AFTER' AND (lag(kind) OVER in_order, lag(seq) OVER in_order)
                   IS NOT DISTINCT FROM ('UPDATE_BEFORE', seq) AS has_before
        FROM events WINDOW in_order AS (ORDER BY kind <> 'SEED', version, seq, rank)""",
    )


def drop_unmatchable(
    connection: Connection, truncates: pa.Table
) -> list[tuple[int | None, int, bool]]:
    """Removes the updates and deletes whose rows cannot be identified.

    Returns each partition that has such a change, with the first one's LSN, and whether one of
    `truncates` follows it. A change also counts if its row may be one with an unknown key.
    """
    blind = """kind IN ('UPDATE_BEFORE', 'DELETE') AND key IS NULL OR kind = 'UPDATE_AFTER'
        AND NOT has_key
        AND (NOT has_before OR n - 1 IN (SELECT n FROM events WHERE key IS NULL))"""
    if not value(
        connection,
        f"SELECT EXISTS (FROM events WHERE kind <> 'TRUNCATE' AND key IS NULL OR {blind})",
    ):
        return []
    connection.register("truncates", truncates)
    found = execute(
        connection,
        f"""WITH marked AS (
            SELECT *, EXISTS (
                FROM truncates t WHERE (t.part IS NULL OR t.part = e.part)
                AND (e.kind = 'SEED' OR (t.version, t.seq) > (e.version, e.seq))) AS is_closed
            FROM events e WHERE kind <> 'TRUNCATE'
        ), nameless AS (
            SELECT part AS own, min(n) AS since FROM marked WHERE key IS NULL AND NOT is_closed
            GROUP BY part
        )
        SELECT part, min(version), is_closed
        FROM marked LEFT JOIN nameless ON own IS NOT DISTINCT FROM part
        WHERE {blind} OR (kind IN ('UPDATE_BEFORE', 'UPDATE_AFTER', 'DELETE') AND n >= since)
        GROUP BY part, is_closed ORDER BY 2""",
    ).fetchall()
    connection.unregister("truncates")
    execute(connection, f"DELETE FROM events WHERE {blind}")
    return found


def link_events(connection: Connection) -> None:
    """Finds the change that ends each version. Without a key, a delete ends the newest equal row.

    Seeds never end each other, since another partition's rows need not be unique in this key.
    """
    stack = "sum(if(puts, 1, -1)) OVER (PARTITION BY key ORDER BY n) + if(puts, 0, 1)"
    execute(
        connection,
        f"""CREATE OR REPLACE TABLE links AS
        SELECT n, place, part, puts, is_partial, has_before,
               CASE WHEN key IS NOT NULL AND lead(kind) OVER of_row <> 'SEED'
                    THEN lead(n) OVER of_row END AS next,
               CASE WHEN lag(puts) OVER of_row THEN lag(n) OVER of_row END AS prior
        FROM (SELECT *, if(has_key, 0, {stack}) AS depth FROM events WHERE kind <> 'TRUNCATE')
        WINDOW of_row AS (PARTITION BY key, depth ORDER BY n)""",
    )
    execute(
        connection,
        """CREATE OR REPLACE TABLE ends AS
        WITH truncates AS (SELECT n, part FROM events WHERE kind = 'TRUNCATE')
        SELECT l.n, l.place, least(l.next, whole.n, leaf.n) AS ending
        FROM (FROM links WHERE puts) l
        ASOF LEFT JOIN (FROM truncates WHERE part IS NULL) whole ON l.n < whole.n
        ASOF LEFT JOIN (FROM truncates WHERE part IS NOT NULL) leaf
            ON l.part = leaf.part AND l.n < leaf.n""",
    )


def find_chains(connection: Connection) -> bool:
    """Links each partial update to its row's last whole version, also across changes of key."""
    execute(
        connection,
        """CREATE OR REPLACE TABLE chains AS
        SELECT l.n, coalesce(if(l.has_before, old.prior, l.prior), l.n) AS root
        FROM links l LEFT JOIN links old ON old.n = l.n - 1 WHERE l.is_partial""",
    )
    link_to_roots(connection, "chains", "root")
    return bool(value(connection, "SELECT count(*) FROM chains"))


def ended_versions(carried: Sequence[int]) -> str:
    """Selects the versions in `work` with their ends, taking `carried` cells from earlier ones."""
    versions = """SELECT work.* REPLACE (e.version AS end_version, e.started AS ended), ends.n
        FROM ends JOIN work ON work.rowid = ends.place LEFT JOIN events e ON e.n = ends.ending"""
    if not carried:
        return versions
    latest = ", ".join(f"last_value(c{n} IGNORE NULLS) OVER chain AS c{n}" for n in carried)
    members = "(SELECT n, root FROM chains UNION SELECT root, root FROM chains)"
    return f"""FROM ({versions}) ANTI JOIN {members} USING (n)
        UNION ALL
        SELECT * EXCLUDE (root) REPLACE ({latest}) FROM ({versions}) JOIN {members} USING (n)
        WINDOW chain AS (PARTITION BY root ORDER BY n ROWS UNBOUNDED PRECEDING)"""
