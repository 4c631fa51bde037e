"""The target database: a connection, and questions to its catalog."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import psycopg2
import psycopg2.extensions

from pg_changelog._command import CommandError
from pg_changelog._conninfo import parameters

PROGRAM = "changelog-views"


class Table(NamedTuple):
    oid: int
    name: str
    is_view: bool
    names: list[str]
    """Of its columns."""
    numbers: list[int]
    is_only: bool


class Target:
    """All that a command does is one transaction."""

    def __init__(self, cursor: psycopg2.extensions.cursor) -> None:
        self.cursor = cursor

    def rows(self, sql: str, *values: object) -> list[Any]:
        self.cursor.execute(sql, values or None)
        return self.cursor.fetchall() if self.cursor.description is not None else []

    def value(self, sql: str, *values: object) -> Any:
        """The first value of the first row, or None."""
        return next((row[0] for row in self.rows(sql, *values)), None)

    def quoted(self, name: str) -> str:
        return psycopg2.extensions.quote_ident(name, self.cursor)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undoes what the block does."""
        self.rows("SAVEPOINT trial")
        try:
            yield
        finally:
            if not self.cursor.connection.closed:
                self.rows("ROLLBACK TO trial; RELEASE trial")

    def accepts(self, sql: str, *values: object) -> bool:
        try:
            with self.trial():
                self.rows(sql, *values)
        except (psycopg2.ProgrammingError, psycopg2.DataError, psycopg2.NotSupportedError):
            return False
        return True

    def table(self, name: str, is_only: bool = False) -> Table:
        [row] = self.rows(
            """SELECT c.oid, c.oid::regclass, relkind = 'v', coalesce(names, '{}'),
                coalesce(numbers, '{}') FROM pg_class AS c,
            LATERAL (SELECT array_agg(attname::text ORDER BY attnum),
                array_agg(attnum ORDER BY attnum)
                     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            ) AS a (names, numbers) WHERE c.oid = %s::regclass""",
            name,
        )
        return Table._make((*row, is_only))

    def definition(self, view: int) -> str:
        return str(self.value("SELECT pg_get_viewdef(%s::oid)", view)).removesuffix(";")

    def qualified_definition(self, view: int) -> str:
        """Returns `SELECT FROM (QUERY) q`, since only a subquery has every column qualified."""
        with self.trial():
            self.rows(f"CREATE TEMP VIEW view_probe AS SELECT FROM ({self.definition(view)}) AS q")
            return self.definition(self.value("SELECT 'pg_temp.view_probe'::regclass::oid"))

    def primary_key(self, table: Table) -> list[int]:
        """The places of its columns, or none."""
        sql = "SELECT conkey FROM pg_constraint WHERE conrelid = %s AND contype = 'p'"
        return [table.numbers.index(number) for number in self.value(sql, table.oid) or ()]


@contextmanager
def connect(dbname: str) -> Iterator[Target]:
    given: dict[str, Any] = {"fallback_application_name": PROGRAM} | parameters(dbname)
    given["client_encoding"] = "UTF8"
    with closing(psycopg2.connect(**given)) as connection:
        target = Target(connection.cursor())
        target.rows(
            """SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off;
            SET LOCAL standard_conforming_strings = on; SET LOCAL quote_all_identifiers = off"""
        )
        if not target.value("SELECT to_regclass('changelog.position')"):
            raise CommandError(
                f'database "{connection.info.dbname}" is no target of changelog apply',
                "name the copy with -d, and run changelog apply on it first",
            )
        yield target
        connection.commit()
