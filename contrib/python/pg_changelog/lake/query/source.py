"""Copies tables out of the source database, as they were at one LSN."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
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
from pg_changelog.lake.shapes import Shape

# The settings under which the plugin makes text forms, and those that could hide or cut off rows.
_SETTINGS = """SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = postgres;
    SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';
    SET search_path = pg_catalog; SET quote_all_identifiers = off;
    SET row_security = off; SET statement_timeout = 0"""
_FIND = """SELECT c.oid, c.relkind = 'p' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = %s AND relname = %s AND relkind IN ('r', 'p')"""
_COLUMNS = """SELECT attnum, attname, atttypid FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v' ORDER BY 1"""
# A snapshot does not see the rows of a table that was rewritten or truncated after it.
_REWRITTEN = """SELECT 1 FROM pg_class WHERE relfilenode <> pg_relation_filenode(oid)
    AND (oid = %(id)s OR oid IN (SELECT relid FROM pg_partition_tree(%(id)s)))"""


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
        """Only a new slot gives a snapshot together with its exact position."""
        self._cursor.execute(_SETTINGS)
        self._cursor.execute("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")
        self._cursor.execute(
            f"CREATE_REPLICATION_SLOT changelog_lake_verify_{os.urandom(6).hex()} "
            "TEMPORARY LOGICAL pg_changelog USE_SNAPSHOT"
        )
        self.lsn = parse_lsn(self._cursor.fetchall()[0][1])

    def copy(self, name: Name, shape: Shape, without: Parts, file: Path) -> Copy:
        """A table that does not exist gives no rows, nor do the partitions `without`."""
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
        table = ("" if is_partitioned else "ONLY ") + ".".join(map(quote, name))
        if partitions := ",".join(str(part) for part in without if part):
            table += f" WHERE tableoid <> ALL ('{{{partitions}}}'::oid[])"
        with file.open("wb") as out:
            cursor.copy_expert(f"COPY (SELECT {selected} FROM {table}) TO STDOUT (FORMAT csv)", out)
        cursor.execute(_REWRITTEN, {"id": table_id})
        if cursor.fetchone():
            raise LakeError(f"{name} was rewritten or truncated while it was read", "verify again")
        return Copy(file, ids, left_out)


def _expression(column: str, arrow: pa.DataType) -> str:
    """An array that the lake keeps as a list comes as J and JSON; any other as its text form."""
    if not pa.types.is_list(arrow):
        return column
    fits = f"coalesce(array_ndims({column}) = 1 AND array_lower({column}, 1) = 1, true)"
    if pa.types.is_temporal(arrow.value_type) or pa.types.is_decimal(arrow.value_type):
        fits += f" AND {column}::text !~ 'NaN|infinity|BC|[0-9]{{5}}-'"
    each = f"SELECT CASE WHEN e.e IS NOT NULL THEN format('%s', e.e) END FROM unnest({column}) e(e)"
    listed = f"'J' || to_json(ARRAY({each}))::text"
    return f"CASE WHEN {column} IS NOT NULL AND {fits} THEN {listed} ELSE {column}::text END"


@contextmanager
def connect(dbname: str) -> Iterator[Snapshot]:
    """`dbname` is what psql's -d takes."""
    is_conninfo = "=" in dbname or dbname.startswith(("postgres://", "postgresql://"))
    try:
        connection = psycopg2.connect(
            dbname if is_conninfo else psycopg2.extensions.make_dsn(dbname=dbname or None),
            replication="database",
            client_encoding="UTF8",
            fallback_application_name="changelog-lake verify",
        )
        with closing(connection):
            connection.autocommit = True
            yield Snapshot(connection.cursor())
    except psycopg2.Error as error:
        raise LakeError(
            f"cannot read the source: {' '.join(str(error).split())}",
            "check -d; verify needs REPLICATION and SELECT, and a free replication slot",
        ) from None
