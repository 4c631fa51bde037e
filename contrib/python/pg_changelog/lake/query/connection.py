"""A connection to PostgreSQL that notices a dead peer within about a minute."""

import os
import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg2
import psycopg2.extensions

from pg_changelog._conninfo import parameters
from pg_changelog.lake.errors import LakeError

Connection = psycopg2.extensions.connection

_CHECKS_PER_TIMEOUT = 9
_BYTES_RECEIVED = slice(128, 136)  # In Linux's struct tcp_info.
_WAIT_EVENT = "SELECT wait_event FROM pg_catalog.pg_stat_get_activity(%s::pg_catalog.int4)"


@contextmanager
def connect(dbname: str, progress: Callable[[], object], **more: Any) -> Iterator[Connection]:
    """Connects in autocommit mode. What `progress` returns must change while rows arrive."""
    given: dict[str, Any] = parameters(dbname) | {
        "fallback_application_name": "changelog-lake verify"
    }
    with closing(psycopg2.connect(**given | more)) as connection, _socket_of(connection) as peer:
        connection.autocommit = True
        watch = _Watch(connection, peer, given, progress)
        threading.Thread(target=watch.run, daemon=True).start()
        try:
            # A pooler gives its clients another number than the server's.
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_catalog.pg_backend_pid()")
                [(watch.pid,)] = cursor.fetchall()
            yield connection
        except psycopg2.Error:
            if not watch.has_cut:
                raise
            raise LakeError(
                "cannot read the source: the connection went silent, and no query is under way",
                "check the network and any proxy, and verify again",
            ) from None
        finally:
            watch.ended.set()


class _Watch:
    """Cuts a silent connection unless the server says it is working. A proxy defeats keepalives."""

    def __init__(
        self,
        connection: Connection,
        peer: socket.socket,
        given: dict[str, Any],
        progress: Callable[[], object],
    ) -> None:
        used = connection.info.dsn_parameters
        self._pause = int(used.get("tcp_user_timeout", 0)) / 1000 / _CHECKS_PER_TIMEOUT
        self._patience = max(int(used.get("connect_timeout", 0)), 0) or None
        reached = {"host": connection.info.host, "port": connection.info.port}
        self._given = given if "hostaddr" in used else given | reached
        self._peer = peer
        self._progress = progress
        self.pid = connection.info.backend_pid
        self.ended = threading.Event()
        self.has_cut = False

    def run(self) -> None:
        """Cuts after two failed checks in a row, since an answer may be under way at the first."""
        seen, failures = None, 0
        with suppress(OSError, ValueError):  # The socket was closed meanwhile.
            while self._pause > 0 and not self.ended.wait(self._pause):
                is_stuck = self._arrivals() == seen and not self._server_may_be_working()
                now, is_unread = self._arrivals(), select.select([self._peer], [], [], 0)[0]
                failures = failures + 1 if is_stuck and now == seen and not is_unread else 0
                seen = now
                if failures == 2:
                    self.has_cut = True
                    return _cut(self._peer)

    def _arrivals(self) -> object:
        received = b""
        if hasattr(socket, "TCP_INFO") and self._peer.family != socket.AF_UNIX:
            info = self._peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_RECEIVED.stop)
            received = info[_BYTES_RECEIVED]
        return received, self.pid, self._progress()

    def _server_may_be_working(self) -> bool:
        try:
            with closing(psycopg2.connect(**self._given)) as other, _socket_of(other) as peer:
                other.autocommit = True
                limit = threading.Timer(self._patience or threading.TIMEOUT_MAX, _cut, [peer])
                limit.daemon = True
                limit.start()
                try:
                    cursor = other.cursor()
                    cursor.execute(_WAIT_EVENT, [self.pid])
                    return any(event not in ("ClientRead", "ClientWrite") for (event,) in cursor)
                finally:
                    limit.cancel()
        except psycopg2.Error as error:
            # A refusal, as in "FATAL:  too many connections", shows that the server is there.
            return ":  " in str(error) or error.pgcode is not None


def _socket_of(connection: Connection) -> socket.socket:
    return socket.socket(fileno=os.dup(connection.fileno()))


def _cut(peer: socket.socket) -> None:
    with suppress(OSError):
        peer.shutdown(socket.SHUT_RDWR)
