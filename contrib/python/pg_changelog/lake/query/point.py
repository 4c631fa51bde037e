"""Points in a history, as people type them. The parser is that of `changelog cat --since`."""

from datetime import datetime

from pg_changelog import _native
from pg_changelog.reader import _commit_time


class LsnAndSeq(int):
    """An LSN, with the number of the last change that counts in its transaction."""

    seq: int


Point = int | datetime | None
"""An LSN, a time, or None for the latest that a history has."""


def parse_point(typed: str) -> Point:
    """Raises ValueError with the cause and the way out."""
    # A history always ends before the present, so `now` stands for its end.
    found = None if typed.strip("\ufeff \t\r\n").lower() == "now" else _native.parse_point(typed)
    if isinstance(found, tuple):
        position = LsnAndSeq(found[0])
        position.seq = found[1]
        return position
    try:
        return None if found is None else _commit_time(found)
    except OverflowError:
        raise ValueError("it is outside the years 1 to 9999") from None
