"""What the command prints on standard error: messages, and a progress bar below them."""

import sys
import threading

from pg_changelog import _command

_lock = threading.Lock()
_bar = ""


def report(level: str, message: str, hint: str = "") -> None:
    with _lock:
        _erase()
        _command.report("changelog-lake", level, message, hint)
        print(_bar, end="", file=sys.stderr, flush=True)


def show_bar(text: str) -> None:
    """Replaces the bar. Empty text takes it away."""
    global _bar
    with _lock:
        _erase()
        _bar = text
        print(_bar, end="", file=sys.stderr, flush=True)


def _erase() -> None:
    if _bar:
        print("\r\x1b[K", end="", file=sys.stderr)
