"""One database of a scratch server: SQL, connections and slots."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg2
import psycopg2.extensions

from support.programs import run
from support.slot import Slot

if TYPE_CHECKING:
    from support.server import Server


class Database:
    """`dsn` is its connection string, and `env` an environment in which libpq finds it."""

    def __init__(self, server: "Server", name: str) -> None:
        self.server = server
        self.name = name
        self.env = {**server.env, "PGDATABASE": name}
        self.dsn = (
            f"host=127.0.0.1 port={server.port} dbname={name} "
            f"user=postgres password={server.env['PGPASSWORD']}"
        )
        self._own: psycopg2.extensions.connection | None = None
        self._connections: list[psycopg2.extensions.connection] = []
        self._numbers = itertools.count(1)

    def connect(self, **overrides: Any) -> psycopg2.extensions.connection:
        """A further psycopg2 connection, in autocommit mode, that `close` closes.

        Roles other than postgres need no password: `connect(user="alice")`.
        """
        connection: psycopg2.extensions.connection = psycopg2.connect(
            self.dsn, **{"client_encoding": "UTF8", **overrides}
        )
        if "connection_factory" not in overrides:  # Replication connections have no such mode.
            connection.autocommit = True
        self._connections.append(connection)
        return connection

    @property
    def connection(self) -> psycopg2.extensions.connection:
        """The connection that `sql` uses. It is opened again after a restart."""
        if self._own is None or self._own.closed:
            self._own = self.connect()
        return self._own

    def sql(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run SQL and return the last statement's rows. Several statements are one transaction."""
        with self.connection.cursor() as cursor:
            cursor.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def value(self, query: str, *parameters: object) -> Any:
        """The result of a query that gives one row of one column."""
        [(value,)] = self.sql(query, *parameters)
        return value

    def psql(self, script: str | Path) -> str:
        """Run a script or file in psql, which commits each statement and stops at an error."""
        source, stdin = (script, b"") if isinstance(script, Path) else ("-", script.encode())
        argv = [self.server.bin / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-f", source]
        return run(*argv, stdin=stdin, env={**self.env, "PGCLIENTENCODING": "UTF8"}).stdout

    def lsn(self) -> str:
        """A flushed position after everything done so far; on a standby, the replayed one."""
        if self.value("SELECT pg_is_in_recovery()"):
            return str(self.value("SELECT pg_last_wal_replay_lsn()"))
        # A commit that wrote WAL flushes all before it. This one is in the database postgres, so
        # that the slots of a test's own database do not see it.
        self.server.admin.sql("SELECT pg_logical_emit_message(true, 'flush', '')")
        return str(self.value("SELECT pg_current_wal_flush_lsn()"))

    def create_slot(
        self, plugin: str = "pg_changelog", *, name: str | None = None, two_phase: bool = False
    ) -> Slot:
        name = name or f"{self.name}_slot{next(self._numbers)}"
        self.sql(
            "SELECT pg_create_logical_replication_slot(%s, %s, false, %s)", name, plugin, two_phase
        )
        return Slot(self, name)

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()
