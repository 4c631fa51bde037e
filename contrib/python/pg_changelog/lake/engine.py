"""DuckDB, which does all the work on rows."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection

_MEGABYTES = (256, 1024, 4096, 16384)


@contextmanager
def connect() -> Iterator[Connection]:
    """A database that spills to $TMPDIR beyond its memory limit, and downloads nothing."""
    with tempfile.TemporaryDirectory(prefix="changelog-lake.") as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": f"{_MEGABYTES[0]}MB",
            "threads": 2,  # Each thread needs its own share of the memory limit.
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection


def execute(connection: Connection, statement: str) -> Connection:
    """Retries with a higher memory limit, because DuckDB holds thousands of wide rows at once."""
    for megabytes in _MEGABYTES[1:]:
        try:
            return connection.execute(statement)
        except duckdb.OutOfMemoryException:
            connection.execute(f"SET memory_limit = '{megabytes}MB'")
    return connection.execute(statement)


def value(connection: Connection, query: str) -> Any:
    """Returns the result of a query that has one row and one column."""
    return execute(connection, query).fetchall()[0][0]


def link_to_roots(connection: Connection, table: str, link: str) -> None:
    """Changes `link` from each row's predecessor to the first row of its chain, by the id `n`."""
    # Each round halves the length of every chain.
    halve = f"""UPDATE {table} SET {link} = up.{link} FROM {table} up
        WHERE {table}.{link} = up.n AND up.{link} <> up.n"""
    while value(connection, halve):
        pass


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
