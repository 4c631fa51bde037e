"""SQL that follows rows through a history, across changes of their key.

It reads the table `keys`, which has the kind, position, partition and key of every history row.
It leaves the table `steps`: the changes to each row that ever had the wanted key.
"""

from pg_changelog.lake.engine import Connection, execute, link_to_roots, literal, value


def find_steps(connection: Connection, key: str) -> None:
    execute(
        connection,
        """CREATE TABLE changes AS
        SELECT place, part, kind AS op, NULL::VARCHAR AS old_key, key AS new_key
        FROM keys WHERE kind = 'INSERT'
        UNION ALL SELECT place, part, kind, key, NULL FROM keys WHERE kind = 'DELETE'
        UNION ALL
        SELECT place, new.part, 'UPDATE', coalesce(old.key, new.key), coalesce(new.key, old.key)
        FROM (FROM keys WHERE kind = 'UPDATE_AFTER') new
        LEFT JOIN (FROM keys WHERE kind = 'UPDATE_BEFORE') old USING (place)""",
    )
    _link_related(connection, literal(key))
    link_to_roots(connection, "steps", "life")
    execute(
        connection,
        f"""DELETE FROM steps
        WHERE life NOT IN (SELECT life FROM steps WHERE {literal(key)} IN (old_key, new_key))""",
    )
    _add_truncates(connection)


def _link_related(connection: Connection, key: str) -> None:
    """Takes the changes of all keys that rows moved between. `life` is each one's predecessor."""
    execute(
        connection,
        f"""CREATE TABLE steps AS
        WITH RECURSIVE moves AS MATERIALIZED (FROM changes WHERE old_key <> new_key),
        edges(a, b) AS MATERIALIZED (
            SELECT old_key, new_key FROM moves UNION SELECT new_key, old_key FROM moves),
        related(key) AS (SELECT {key} UNION SELECT b FROM related JOIN edges ON a = key),
        near AS MATERIALIZED (
            SELECT *, row_number() OVER (ORDER BY place) AS n
            FROM changes WHERE coalesce(new_key, old_key) IN (FROM related))
        SELECT near.*, coalesce(prior.n, near.n) AS life
        FROM near ASOF LEFT JOIN near prior ON near.old_key = prior.new_key AND near.n > prior.n""",
    )


def _add_truncates(connection: Connection) -> None:
    execute(
        connection,
        """INSERT INTO steps BY NAME
        SELECT life, min(cut.place) AS place, 'TRUNCATE' AS op
        FROM (FROM steps QUALIFY n = max(n) OVER (PARTITION BY life)) last
        JOIN (FROM keys WHERE kind = 'TRUNCATE') cut ON cut.place > last.place
        WHERE op <> 'DELETE' AND (cut.part IS NULL OR cut.part = last.part) GROUP BY life""",
    )


def count_anonymous(connection: Connection) -> int:
    """Counts the changes that do not give the key."""
    query = "SELECT count(*) FROM changes WHERE coalesce(old_key, new_key) IS NULL"
    return int(value(connection, query))
