"""Records the tables and columns that stream tables read. Each is followed once for all."""

from collections.abc import Mapping, Sequence

from pg_changelog._command import CommandError
from pg_changelog.views.target import Table, Target


def new_id(target: Target) -> int:
    return int(target.value("SELECT nextval('changelog.view_ids')"))


def add_input(
    target: Target, view: int, alias: str, table: Table, names: Mapping[int, str]
) -> tuple[int, list[int]]:
    """`names` has a name for each column number. Returns the ids of the source and its columns."""
    source = _source(target, table)
    columns = [_column(target, source, table, number) for number in names]
    sql = "INSERT INTO changelog.view_inputs VALUES (%s, %s, %s, %s, %s)"
    target.rows(sql, view, alias, source, columns, list(names.values()))
    return source, columns


def add_lookup(target: Target, view: int, source: int, method: str, ids: Sequence[int]) -> None:
    sql = "INSERT INTO changelog.view_lookups VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    target.rows(sql, view, source, method, sorted(ids))


def _source(target: Target, table: Table) -> int:
    sql = "SELECT id FROM changelog.view_sources WHERE relation::oid = %s AND is_only = %s"
    if known := target.value(sql, table.oid, table.is_only):
        return int(known)
    [(name, upstream, is_copied)] = target.rows(
        r"""SELECT format('%%s.%%I', relnamespace::regnamespace, relname),
            CASE WHEN relnamespace = 'changelog'::regnamespace
                 THEN substring(relname FROM '^view_(\d+)_')::int END,
            EXISTS (SELECT FROM changelog.tables AS t, pg_class AS m, pg_namespace AS n
                    WHERE m.oid = ANY (changelog.view_members(c.oid, false))
                        AND n.oid = m.relnamespace
                      AND (t.schema_name, t.table_name) = (n.nspname, m.relname))
        FROM pg_class AS c WHERE oid = %s""",
        table.oid,
    )
    if not upstream and not is_copied:
        raise CommandError(
            f"the query reads {table.name}, which is no table that changelog apply keeps",
            "a stream table can read the copied tables, other stream tables, and views of both",
        )
    source = new_id(target)
    target.rows(
        f"""CREATE TABLE changelog.view_source_{source} (w int, changed int[]);
        INSERT INTO changelog.view_sources (id, relation, is_only, upstream, first_name, name)
        VALUES (%s, %s::oid, %s, %s, %s, %s)""",
        *(source, table.oid, table.is_only, upstream, name, name),
    )
    return source


def _column(target: Target, source: int, table: Table, number: int) -> int:
    sql = "SELECT id FROM changelog.view_columns WHERE source = %s AND number = %s"
    if known := target.value(sql, source, number):
        return int(known)
    column, name = new_id(target), table.names[table.numbers.index(number)]
    sql = "SELECT changelog.view_type(a) FROM pg_attribute AS a WHERE attrelid = %s AND attnum = %s"
    spelled = target.value(sql, table.oid, number)
    target.rows(f"ALTER TABLE changelog.view_source_{source} ADD c{column} {spelled}")
    sql = "INSERT INTO changelog.view_columns VALUES (%s, %s, %s, %s, %s)"
    target.rows(sql, column, source, name, name, number)
    return column


def forget_unread(target: Target) -> None:
    """Removes the sources that no stream table reads, with their triggers, and such columns."""
    columns = target.rows(
        """DELETE FROM changelog.view_columns
        WHERE id NOT IN (SELECT unnest(columns) FROM changelog.view_inputs) RETURNING source, id"""
    )
    for source, column in columns:
        target.rows(f"ALTER TABLE changelog.view_source_{source} DROP c{column}")
    unread = target.rows(
        """DELETE FROM changelog.view_sources
        WHERE id NOT IN (SELECT source FROM changelog.view_inputs)
        RETURNING id, changelog.view_bind_triggers(id, '{}', '{}'),
            changelog.view_bind_indexes(id, '{}', members)"""
    )
    for source, *_ in unread:
        target.rows(f"DROP TABLE changelog.view_source_{source}")
