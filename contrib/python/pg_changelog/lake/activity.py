"""Tells what `sync` does: a line for each commit, a bar for a backlog, and a summary."""

import sys
import time

from pg_changelog import format_lsn
from pg_changelog.lake import console
from pg_changelog.lake.names import Name
from pg_changelog.lake.table import Written

_BAR_WIDTH = 24
_BAR_SECONDS = 0.1


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _size(size: float) -> str:
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 1000 or unit == "GB":
            break
    return f"{size:,.1f} {unit}"


class Activity:
    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self._has_bar = not is_quiet and sys.stderr.isatty()
        self._began = self._drawn = time.monotonic()
        self.commits = self._rows = self._size = 0
        self._urls: set[str] = set()
        self._backlog_start: int | None = None
        self._read = 0

    def note_commit(self, name: Name, url: str, lsn: int, written: Written, seconds: float) -> None:
        self.commits += 1
        self._rows += written.rows
        self._size += written.size
        self._urls.add(url)
        what = f"{counted(written.rows, 'row')} ({_size(written.size)})"
        self._note(f"{name}: wrote {what} to {url} in {seconds:.2f} s, up to {format_lsn(lsn)}")

    def note_reading(self, rows: int, position: int, end: int, is_caught_up: bool) -> None:
        """The bar is there from the first part of a backlog to its end."""
        if not self._has_bar:
            return
        if is_caught_up:
            self._backlog_start, self._read = None, 0
            return console.show_bar("")
        is_first, self._read = self._backlog_start is None, self._read + rows
        start = self._backlog_start = self._backlog_start or position
        if is_first or time.monotonic() - self._drawn >= _BAR_SECONDS:
            self._drawn = time.monotonic()
            share = min(max(position - start, 0) / max(end - start, 1), 1)
            bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            console.show_bar(f"[{bar}] {share:4.0%}  {counted(self._read, 'row')} read")

    def sum_up(self) -> None:
        rows, seconds = counted(self._rows, "row"), time.monotonic() - self._began
        commits, targets = counted(self.commits, "commit"), counted(len(self._urls), "target")
        what = f"wrote {rows} ({_size(self._size)}) in {commits} to {targets}"
        self._note(f"{what if self.commits else 'found nothing to write'}, in {seconds:.1f} s")

    def _note(self, message: str) -> None:
        if not self._is_quiet:
            console.report("note", message)
