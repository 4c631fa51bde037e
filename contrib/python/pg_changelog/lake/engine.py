"""The embedded SQL engine."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from pg_changelog.lake.names import quote

__all__ = ["Connection", "connect", "execute", "literal", "quote"]

Connection = duckdb.DuckDBPyConnection

_MEGABYTES = (256, 1024, 4096, 16384)


@contextmanager
def connect() -> Iterator[Connection]:
    """A database that spills to $TMPDIR beyond its memory limit, and downloads nothing."""
    with tempfile.TemporaryDirectory(prefix="changelog-lake.") as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": f"{_MEGABYTES[0]}MB",
            "threads": 2,  # Each needs its share of the limit.
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection


def execute(connection: Connection, statement: str) -> Connection:
    """DuckDB needs some thousand rows in memory at once, so very wide ones raise the limit."""
    for megabytes in _MEGABYTES[1:]:
        try:
            return connection.execute(statement)
        except duckdb.OutOfMemoryException:
            connection.execute(f"SET memory_limit = '{megabytes}MB'")
    return connection.execute(statement)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
