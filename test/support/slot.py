"""A logical slot, read through pg_recvlogical, the replication protocol or SQL.

Plugin options are written as for pg_recvlogical: `slot.changes("row-image=changed")`.
"""

import select
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from psycopg2.extras import LogicalReplicationConnection, ReplicationCursor, ReplicationMessage

from support.programs import Change, read_changes, run, wait_until

if TYPE_CHECKING:
    from support.database import Database


def lsn_number(lsn: str) -> int:
    high, low = lsn.split("/")
    return int(high, 16) << 32 | int(low, 16)


def lsn_text(number: int) -> str:
    return f"{number >> 32:X}/{number & 0xFFFFFFFF:X}"


def messages_until(cursor: ReplicationCursor, end: str) -> list[ReplicationMessage]:
    """Read a started stream until the server has decoded up to `end`, confirming nothing."""
    messages: list[ReplicationMessage] = []

    def done() -> bool:
        while (message := cursor.read_message()) is not None:
            messages.append(message)
        if cursor.wal_end >= lsn_number(end):
            return True
        # The reply is a keepalive, which tells the position when there is nothing to send.
        cursor.send_feedback(reply=True)
        select.select([cursor], [], [], 0.1)
        return False

    wait_until(done, f"the stream to reach {end}")
    return messages


class Slot:
    """An existing slot. `Database.create_slot` makes a new one."""

    def __init__(self, database: "Database", name: str) -> None:
        self.database = database
        self.name = name

    def recvlogical_command(self, file: Path | str, *options: str, end: str | None) -> list[str]:
        """The command line of `receive`, for a test that starts it itself with `database.env`."""
        argv = [str(self.database.server.bin / "pg_recvlogical"), "-d", self.database.name]
        argv += ["-S", self.name, "--start", "--no-loop", "-f", str(file)]
        argv += ["--endpos", end] if end else []
        return argv + [f"--option={option}" for option in options]

    def receive(self, file: Path, *options: str, end: str | None = None) -> Path:
        """Append the changes up to `end` (by default, now) to a file with pg_recvlogical."""
        file.touch()
        command = self.recvlogical_command(file, *options, end=end or self.database.lsn())
        try:
            run(*command, "--fsync-interval=0", env=self.database.env)
        finally:
            self.wait_until_free()
        return file

    def changes(self, *options: str, text: bool = True) -> list[Change]:
        """Consume the slot with pg_recvlogical, and decode the result with `changelog cat`."""
        with tempfile.TemporaryDirectory() as folder:
            return read_changes(self.receive(Path(folder) / "changes.bin", *options), text=text)

    def peek(self, *options: str) -> list[bytes]:
        """The messages from pg_logical_slot_peek_binary_changes."""
        return self._call("pg_logical_slot_peek_binary_changes", options)

    def get(self, *options: str) -> list[bytes]:
        """The messages from pg_logical_slot_get_binary_changes, which consumes them."""
        return self._call("pg_logical_slot_get_binary_changes", options)

    @contextmanager
    def stream(self, *options: str, start: str = "0/0") -> Iterator[ReplicationCursor]:
        """A psycopg2 cursor after START_REPLICATION; see `messages_until`."""
        connection = self.database.connect(connection_factory=LogicalReplicationConnection)
        try:
            cursor = ReplicationCursor(connection)
            cursor.start_replication(
                self.name, start_lsn=lsn_number(start), options=_split(options)
            )
            yield cursor
        finally:
            connection.close()
            self.wait_until_free()

    def copy(self, name: str) -> "Slot":
        """Another slot at the same position, to read the same changes twice."""
        self.database.sql("SELECT pg_copy_logical_replication_slot(%s, %s)", self.name, name)
        return Slot(self.database, name)

    def confirmed_lsn(self) -> str:
        query = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = %s"
        return str(self.database.value(query, self.name))

    def wait_until_free(self) -> None:
        """A walsender holds its slot for a moment after its client has gone."""
        query = "SELECT 1 FROM pg_replication_slots WHERE slot_name = %s AND active"
        admin = self.database.server.admin
        wait_until(lambda: not admin.sql(query, self.name), f"slot {self.name} to be released")

    def drop(self) -> None:
        self.wait_until_free()
        self.database.sql("SELECT pg_drop_replication_slot(%s)", self.name)

    def _call(self, function: str, options: tuple[str, ...]) -> list[bytes]:
        words = [word for pair in _split(options).items() for word in pair]
        query = f"SELECT data FROM {function}(%s, NULL, NULL, VARIADIC %s::text[])"
        return [bytes(data) for (data,) in self.database.sql(query, self.name, words)]


def _split(options: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, _, value in (option.partition("=") for option in options)}
