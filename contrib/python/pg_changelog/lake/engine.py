"""DuckDB, which does all the work on rows."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import duckdb

from pg_changelog.lake import temporary

Connection = duckdb.DuckDBPyConnection

_MEGABYTES = (256, 1024, 4096, 16384)


class _Instance:
    """Starting DuckDB takes longer than a small table's batch, so one instance serves them all.

    It spills to $TMPDIR beyond its memory limit, and downloads nothing.
    """

    def __init__(self) -> None:
        self._spill = temporary.Folder()
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": f"{_MEGABYTES[0]}MB",
            "threads": 2,  # Each thread needs its own share of the memory limit.
            "temp_directory": str(self._spill.path),
            "autoinstall_known_extensions": False,
        }
        self.connection = duckdb.connect(config=settings)
        self.connection.execute("SET GLOBAL TimeZone = 'UTC'")
        self.users = 0


_instances: list[_Instance] = []
_lock = threading.Lock()
_numbers = itertools.count()


@contextmanager
def connect() -> Iterator[Connection]:
    """Gives an empty database. After an error, the next one comes from a new instance."""
    with _lock:
        _instances[:] = _instances or [_Instance()]
        [instance], name = _instances, f"work{next(_numbers)}"
        instance.users += 1
        cursor = instance.connection.cursor()
    try:
        with closing(cursor):
            cursor.execute("SET enable_progress_bar = false")
            yield cursor.execute(f"ATTACH ':memory:' AS {name}; USE {name}")
    except BaseException:
        with _lock:
            _instances[:] = [each for each in _instances if each is not instance]
        raise
    with _lock:
        instance.users -= 1
        instance.connection.execute(f"DETACH {name}")
        if not instance.users:
            instance.connection.execute(f"SET memory_limit = '{_MEGABYTES[0]}MB'")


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
