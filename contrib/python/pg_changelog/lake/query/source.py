"""Copies tables out of the source database, as they were at one LSN."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psycopg2
import psycopg2.extensions
import pyarrow as pa

from pg_changelog import parse_lsn
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.names import Name, quote
from pg_changelog.lake.partitions import Parts
from pg_changelog.lake.progress import Source
from pg_changelog.lake.query import connection
from pg_changelog.lake.shapes import Shape

# The settings under which the plugin makes text forms, and those that could hide or cut off rows.
# With this search path, no name, operator or type below can be another role's.
_SETTINGS = {
    "search_path": "pg_catalog, pg_temp",
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lc_monetary": "'C'",
    "quote_all_identifiers": "off",
    "row_security": "off",
    "statement_timeout": "0",
}
# A table's owner could put a view in its place, whose functions would run as our role.
_NO_VIEWS = """SELECT set_config(name, 'view', true) FROM pg_settings
    WHERE name = 'restrict_nonsystem_relation_kind'"""
_FIND = """SELECT c.oid, c.relkind = 'p' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s::name AND relname = %s::name AND relkind IN ('r', 'p')"""
_COLUMNS = """SELECT attnum, attname, atttypid FROM pg_attribute
    WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
    ORDER BY 1"""
# A snapshot does not see the rows of a table that was rewritten or truncated after it, and a name
# in a query stands for the table that has it now.
_REWRITTEN = """SELECT 1 FROM pg_class WHERE relfilenode <> pg_relation_filenode(oid)
    AND (oid = %(id)s::oid OR oid IN (SELECT relid FROM pg_partition_tree(%(id)s::oid::regclass)))
    UNION ALL SELECT 1 WHERE to_regclass(%(name)s::text)::oid IS DISTINCT FROM %(id)s::oid"""


class Copy(NamedTuple):
    """A CSV file with a constant, and then the columns that the lake and the source share."""

    file: Path
    ids: list[int]
    """Those columns' ids in the lake's shape."""
    left_out: list[str]


class Snapshot:
    def __init__(self, cursor: psycopg2.extensions.cursor) -> None:
        self._cursor = cursor
        cursor.execute("IDENTIFY_SYSTEM")
        system, _, _, database = cursor.fetchall()[0]
        self.source = Source(system, database)
        self.lsn = 0

    def begin(self) -> None:
        """Takes the snapshot by making a slot, which is the only way to learn its exact LSN."""
        self._cursor.execute("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")
        self._cursor.execute("; ".join(f"SET LOCAL {k} = {v}" for k, v in _SETTINGS.items()))
        self._cursor.execute(
            f"CREATE_REPLICATION_SLOT changelog_lake_verify_{os.urandom(6).hex()} "
            "TEMPORARY LOGICAL pg_changelog USE_SNAPSHOT"
        )
        self.lsn = parse_lsn(self._cursor.fetchall()[0][1])
        self._cursor.execute(_NO_VIEWS)

    def copy(self, name: Name, shape: Shape, without: Parts, file: Path) -> Copy:
        """Copies a table but for the partitions `without`. A missing table gives no rows."""
        cursor = self._cursor
        file.touch()
        cursor.execute(_FIND, name)
        if not (found := cursor.fetchone()):
            return Copy(file, [column.id for column in shape.columns], [])
        table_id, is_partitioned = found
        kept = {
            own.id if table_id == shape.table_id else own.name: (own, column.arrow)
            for own, column in zip(shape.table.columns, shape.columns, strict=True)
        }
        selected, ids, left_out = "0", [], []
        cursor.execute(_COLUMNS, [table_id])
        for number, column, type_id in cursor.fetchall():
            own, arrow = kept.get(number if table_id == shape.table_id else column, (None, None))
            if own and own.type.oid == type_id:
                selected += f", {_expression(quote(column), arrow)}"
                ids.append(own.id)
            else:
                left_out.append(column)
        qualified = ".".join(map(quote, name))
        table = qualified if is_partitioned else f"ONLY {qualified}"
        if partitions := ",".join(str(part) for part in without if part):
            table += f" WHERE tableoid <> ALL ('{{{partitions}}}'::oid[])"
        with file.open("wb") as out:
            cursor.copy_expert(f"COPY (SELECT {selected} FROM {table}) TO STDOUT (FORMAT csv)", out)
        cursor.execute(_REWRITTEN, {"id": table_id, "name": qualified})
        if cursor.fetchone():
            raise LakeError(
                f"{name} was rewritten, truncated or replaced meanwhile", "verify again"
            )
        return Copy(file, ids, left_out)


def _expression(column: str, arrow: pa.DataType) -> str:
    """An array that the lake keeps as a list comes as J and JSON; any other as its text form.

    The column is never cast, since the owner of its type decides what a cast does.
    """
    if not pa.types.is_list(arrow):
        return column
    text = f"format('%s', {column})"
    fits = f"coalesce(array_ndims({column}) = 1 AND array_lower({column}, 1) = 1, true)"
    if pa.types.is_temporal(arrow.value_type) or pa.types.is_decimal(arrow.value_type):
        fits += f" AND {text} !~ 'NaN|infinity|BC|[0-9]{{5}}-'"
    listed = f"'J' || to_json({text}::text[])::text"
    return f"CASE WHEN {column} IS NULL THEN NULL WHEN {fits} THEN {listed} ELSE {text} END"


@contextmanager
def connect(dbname: str, folder: Path) -> Iterator[Snapshot]:
    """`dbname` is what psql's -d takes, and the copies are to go to `folder`."""

    def copied() -> list[int]:
        return [file.stat().st_size for file in folder.iterdir()]

    try:
        with connection.connect(
            dbname, copied, replication="database", client_encoding="UTF8"
        ) as opened:
            yield Snapshot(opened.cursor())
    except psycopg2.Error as error:
        raise LakeError(
            f"cannot read the source: {' '.join(str(error).split())}",
            "check -d; verify needs REPLICATION and SELECT, and a free replication slot",
        ) from None
