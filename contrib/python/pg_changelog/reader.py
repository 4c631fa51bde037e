"""Reading files and logs."""

import functools
import math
import os
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple, Self
from uuid import UUID

from pg_changelog import _native
from pg_changelog._remote import LONGEST_WAIT, Remote, is_url
from pg_changelog.errors import Error, ErrorCode
from pg_changelog.lsn import parse_lsn
from pg_changelog.table import Table

Source = str | os.PathLike[str]

_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_LONGEST_WAIT = 2_000_000
# By changelog_kind, up to the last that has a parser.
_PARSERS = (
    *[None] * 7,
    Decimal,
    None,
    None,
    UUID,
    date.fromisoformat,
    time.fromisoformat,
    time.fromisoformat,
    datetime.fromisoformat,
    datetime.fromisoformat,
)


class Change(NamedTuple):
    """The fields follow JSON Lines. `(lsn, seq)` is the change's position."""

    op: str
    """insert, update, delete, snapshot, truncate, message or ddl."""
    lsn: int
    seq: int
    xid: int
    time: datetime | None
    context: str | None
    """What the transaction said about itself, as JSON."""
    table: Table | None
    """None for messages and DDL."""
    before: dict[str, Any] | None
    """The columns whose value is known. None for the whole when the old row is unknown."""
    after: dict[str, Any] | None
    changed: tuple[str, ...] | None
    """On updates, the columns that changed or, unless `exact`, that may have."""
    exact: bool
    details: dict[str, Any] | None
    """`reason` of a truncate; `prefix` and `content` of a message; `action`, `command`,
    `table` and `partition` of DDL, the last two as (id, schema, name), and its
    `description`: the `Table` as it is afterwards, or None."""


@dataclass(frozen=True)
class LogState:
    """What is durable in a log. LSNs are 0, and names None, where there is none."""

    start: int
    """The earliest position; not 0 once retention has removed transactions."""
    last_lsn: int
    """Of the newest transaction."""
    complete: int
    """The source has nothing more for the log up to here."""
    system: str | None
    database: str | None
    has_writer: bool
    no_snapshot: bool
    """Capture did not copy the rows that the tables had."""
    server_system: str | None = None
    server_database: str | None = None
    """What capture reads now. After `--new-source` they differ from `system` and `database`."""
    shift: int = 0
    """What is added to an LSN of that server to give a position in the log."""


def log_state(log: Source) -> LogState:
    state = _native.log_state(os.fsencode(log))
    return LogState(*state[:9], parse_lsn(state[9] or 0))


def _table_and_names(description: bytes) -> tuple[Table, tuple[str, ...]]:
    table = Table.from_bytes(description)
    return table, tuple(column.name for column in table.columns)


@functools.lru_cache(maxsize=1)
def _commit_time(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def _usage(message: str, hint: str = "") -> Error:
    return Error(ErrorCode.USAGE, message, hint)


class Reader:
    """Delivers whole committed transactions, once each, in commit order.

    `sources` are files, which read as one stream, or one log: its folder, or the URL of `changelog
    serve`, whose token is taken from CHANGELOG_TOKEN. Transactions that end at or
    before `after` are skipped. A log ends at what is durable now, unless `follow` is set.

    With `subscriber`, the log keeps what that name has not acknowledged, and reading starts there;
    `after` moves the subscriber first. `options` are those of `changelog_reader_set`, with `_` for
    `-`: `tables`, `exclude_tables`, `exclude_columns`, `watch_columns`, `messages` and so on.

    Iterate over it for changes, or give it to an `Exporter` for Arrow; not both. One thread at a
    time may use it.
    """

    def __init__(
        self,
        *sources: Source,
        subscriber: str | None = None,
        after: int | str | None = None,
        follow: bool = False,
        **options: str | bool | None,
    ) -> None:
        if not sources:
            raise _usage("there is nothing to read", "Give files, or a log folder.")
        if (follow or subscriber is not None) and len(sources) > 1:
            raise _usage("a subscriber, or following, needs one log folder")
        if len(sources) > 1 and any(map(is_url, sources)):
            raise _usage("a URL cannot be read together with other input")
        if "uncommitted" in options:
            raise _usage("the option uncommitted is only for the C library")
        lsn = 0 if after is None else parse_lsn(after)
        tables = functools.lru_cache(maxsize=1024)(_table_and_names)
        self._handle = _native.new_reader(Change, tables, _PARSERS, _commit_time)
        self._remote: Remote | None = None
        self._is_fed = follow and is_url(sources[0])
        try:
            for name, value in options.items():
                if value is not None:
                    _native.set_option(name.replace("_", "-"), str(value), self._handle)
            if is_url(sources[0]):
                self._remote = Remote(str(sources[0]), subscriber, None if after is None else lsn)
                if follow:
                    _native.feed(self._remote.read(), lsn, self._handle)
                else:
                    path = os.fsencode(self._remote.fetch_all())
                    _native.add_input(path, False, False, lsn, self._handle)
                return
            for path in map(os.fsencode, sources):
                if subscriber is None:
                    is_log = follow or os.path.isdir(path)
                    _native.add_input(path, is_log, follow, lsn, self._handle)
                else:
                    move = after is not None
                    _native.subscribe(path, subscriber, follow, move, lsn, self._handle)
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Self:
        """The changes that exist now. When following, iterate again after `wait`."""
        return self

    def __next__(self) -> Change:
        while (change := _native.next_change(self._handle)) is None:
            if not self._fetch():
                raise StopIteration
        return change

    def _fetch(self, wait: float = 0) -> bool:
        """Returns whether a followed URL had more."""
        piece = self._remote.read(wait) if self._remote and self._is_fed else b""
        return bool(piece) and _native.feed(piece, 0, self._handle)

    @property
    def position(self) -> int:
        """The end LSN of the last transaction that was read past its end, or filtered out."""
        return _native.position(self._handle)

    def source(self, name: str) -> str | None:
        """`system`, `database`, `slot`, `server_version`, `encoding`, or a plugin option.

        It is None until something has been read.
        """
        return _native.source_field(name, self._handle)

    def wait(self, timeout: float | None = None) -> bool:
        """Sleeps until a followed log has grown. False after `timeout` seconds, or a signal."""
        if self._is_fed:
            return self._wait_for_server(math.inf if timeout is None else timeout)
        if timeout is None:
            return _native.wait(-1, self._handle)
        return _native.wait(math.ceil(min(max(timeout, 0), _LONGEST_WAIT) * 1000), self._handle)

    def _wait_for_server(self, left: float) -> bool:
        while not self._fetch(min(max(left, 0), LONGEST_WAIT)):
            if (left := left - LONGEST_WAIT) <= 0:
                return False
        return True

    def acknowledge(self, lsn: int | str | None = None) -> None:
        """Records durably that the subscriber is done up to `lsn`; by default, `position`."""
        done = self.position if lsn is None else parse_lsn(lsn)
        if self._remote:
            self._remote.acknowledge(done)
        else:
            _native.acknowledge(done, self._handle)

    def close(self) -> None:
        _native.close(self._handle)
        if self._remote:
            self._remote.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()
