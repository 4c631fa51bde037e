"""Lists of tables and columns, read and matched by the plugin's own code.

It is for the lake and Spark's job, and no part of the package's interface.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pg_changelog import _native

_covers = functools.lru_cache(maxsize=1 << 16)(_native.list_covers)


class Pattern(NamedTuple):
    """One entry of a list. `schema` and `table` are unquoted, and not for matching."""

    spelled: str
    schema: str | None
    table: str
    is_wild: bool

    def covers(self, *lineage: tuple[str, str]) -> bool:
        """`lineage` is a table and those above it, each as its schema and name."""
        return any(_covers(self.spelled, *name) for name in lineage)


def parse(text: str) -> tuple[Pattern, ...]:
    """Raises ValueError with what is wrong and where."""
    return tuple(Pattern(*entry) for entry in _native.list_entries(text))


def columns_named(written: str, columns: Sequence[str]) -> list[str]:
    """The column that is spelled exactly so, or else those that `written` matches as a list.

    Raises ValueError if an entry matches none.
    """
    if written in columns:
        return [written]
    found = []
    for pattern in parse(written):
        matches = [name for name in columns if not pattern.schema and pattern.covers(("", name))]
        if not matches:
            raise ValueError(f"{pattern.spelled} matches none")
        found += matches
    return found
