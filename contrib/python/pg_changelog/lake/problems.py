"""The tables that are set aside or behind. `changelog status` reads them from the log's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pg_changelog._sink import Health
from pg_changelog.lake.errors import Outage, as_lake_error, report


class Problem(NamedTuple):
    table_id: int
    message: str
    hint: str
    may_pass: bool


class Problems:
    """By task. They outlast a pass over the log, so that each is reported once."""

    def __init__(self) -> None:
        self._known: dict[object, Problem] = {}
        self._health = Health()

    def __contains__(self, task: object) -> bool:
        return task in self._known

    def __bool__(self) -> bool:
        return bool(self._known)

    @property
    def may_pass(self) -> bool:
        return any(problem.may_pass for problem in self._known.values())

    def message(self, task: object) -> str | None:
        return self._known[task].message if task in self._known else None

    def clear(self, task: object) -> None:
        self._known.pop(task, None)

    def add(self, task: object, table_id: int, effect: str, error: Exception) -> None:
        """Raises the error again unless it is a table's own."""
        if not (failure := as_lake_error(error)):
            raise error
        may_pass = isinstance(failure, Outage)
        problem = Problem(table_id, f"{effect}: {failure.message}", failure.hint, may_pass)
        if self._known.get(task) != problem:
            report("warning", problem.message, problem.hint)
        self._known[task] = problem

    @contextmanager
    def watching(self, task: object, table_id: int, effect: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.add(task, table_id, effect, error)
        else:
            self.clear(task)

    def save(self, log: Path, subscriber: str) -> None:
        by_table = {each.table_id: each[:3] for each in reversed(self._known.values())}
        self._health.save(log, subscriber, sorted(by_table.values()))
