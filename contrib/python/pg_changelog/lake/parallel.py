"""Runs the commits of several tables side by side. Most of each is waiting for storage."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from pg_changelog.lake.table import Written

T = TypeVar("T")

THREADS = 4

Outcome = Callable[[], tuple[Written, float]]
"""Returns what the commit wrote and its seconds, or raises its error."""


@contextmanager
def commit_all(
    tables: Sequence[T], commit: Callable[[T], Written], threads: int = THREADS
) -> Iterator[list[tuple[T, Outcome]]]:
    """Gives the outcomes in the order of `tables`. Once the block ends, no commit is under way."""

    def timed(table: T) -> tuple[Written, float]:
        began = time.monotonic()
        return commit(table), time.monotonic() - began

    pool = ThreadPoolExecutor(threads)
    try:
        yield [(table, pool.submit(timed, table).result) for table in tables]
    finally:
        pool.shutdown(cancel_futures=True)
