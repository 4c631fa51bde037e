"""Reading files and logs."""

import os
from collections.abc import Iterator
from datetime import datetime
from types import TracebackType
from typing import Any, NamedTuple

from pg_changelog import _native
from pg_changelog.lsn import parse_lsn
from pg_changelog.table import Table

Source = str | os.PathLike[str]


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
    """`reason` of a truncate; `prefix` and `content` of a message; the fields of DDL."""


class Reader:
    """Delivers whole committed transactions, once each, in commit order.

    `sources` are files, which read as one stream, or one log folder. With `subscriber`, the log
    keeps what that name has not acknowledged, and reading starts there. Transactions that end at
    or before `after` are skipped. `options` are those of `changelog_reader_set`, with `_` for `-`:
    `tables`, `exclude_tables`, `exclude_columns`, `watch_columns`, `messages` and so on.

    Iterate over it for changes, or give it to an `Exporter` for Arrow; not both. One thread at a
    time may use it.
    """

    def __init__(
        self,
        *sources: Source,
        subscriber: str | None = None,
        after: int | str = 0,
        **options: str | bool,
    ) -> None:
        self._native = _native.Reader()

    def __iter__(self) -> Iterator[Change]:
        """The changes that exist now. In a log, iterate again after `wait`."""
        return self

    def __next__(self) -> Change:
        return self._native.next_change()

    @property
    def position(self) -> int:
        """The end LSN of the last transaction that was read to its end, or filtered out."""
        return self._native.position()

    def source(self, name: str) -> str | None:
        """`system`, `database`, `slot`, `server_version`, `encoding`, or a plugin option."""
        return self._native.source(name)

    def wait(self, timeout: float | None = None) -> bool:
        """Sleeps until the log may have more, or for `timeout` seconds, and says which."""
        return self._native.wait(timeout)

    def acknowledge(self, lsn: int | str) -> None:
        """Records durably that the subscriber needs nothing at or before `lsn` again."""
        self._native.acknowledge(parse_lsn(lsn))

    def close(self) -> None:
        self._native.close()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
