"""Work after a history's commits: its dimension, expiry, compaction, vacuum and the catalog."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pg_changelog.lake.catalog import Catalog
from pg_changelog.lake.config import Config, Target
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.dimension import Dimension
from pg_changelog.lake.errors import LakeError, Unreplayable, report
from pg_changelog.lake.expiry import expire
from pg_changelog.lake.history import History
from pg_changelog.lake.targets import Targets
from pg_changelog.lake.vacuum import vacuum

_HOUR = 3600
_RETRY_SECONDS = 60


class Timers:
    """A task is due at once the first time, and then when its interval has passed."""

    def __init__(self) -> None:
        self._last: dict[object, float] = {}

    def is_due(self, task: object, interval: float) -> bool:
        return task not in self._last or time.monotonic() - self._last[task] >= interval

    def restart(self, task: object) -> None:
        self._last[task] = time.monotonic()


class Upkeep:
    """A task that fails for one table is kept in `problems`, and the other tables go on."""

    def __init__(self, config: Config, targets: Targets) -> None:
        self._config = config
        self._targets = targets
        self._timers = Timers()
        self._catalog = Catalog(config.unity_catalog) if config.unity_catalog else None
        self._dimensions: dict[tuple[str, Target], Dimension] = {}
        self._tried: dict[str, int] = {}
        self._registered: dict[Target, object] = {}
        self._compacted: dict[str, int] = {}
        self.problems: dict[object, str] = {}

    def run(self, at_once: bool) -> None:
        for history in list(self._targets.histories.values()):
            settings = self._config.history(history.name)
            if not settings or not history.delta or not history.shapes or history.pending:
                continue
            dimension = self._update_dimension(history, at_once)
            if self._timers.is_due(history, _HOUR):
                self._timers.restart(history)
                # A dimension that is only waiting for its turn still needs its changes.
                waits = dimension and dimension.url not in self.problems
                limit = dimension.lsn if dimension and waits else history.lsn
                expire(history, self._targets.source, settings.retention_days, limit)
                for delta in (history.delta, dimension and dimension.delta):
                    if delta:
                        vacuum(delta.storage, delta.folder)
            target = settings.target(history.name) if settings.enabled else None
            self._compact_and_register(history.delta, target, at_once)

    def _update_dimension(self, history: History, at_once: bool) -> Dimension | None:
        settings = self._config.auto_cdc.of(history.name)
        if not settings:
            return None
        target, targets = settings.target(history.name), self._targets
        if (history.url, target) not in self._dimensions:
            opened = Dimension(
                targets.storage, settings, history, targets.source, targets.progress.partitions
            )
            self._dimensions[history.url, target] = opened
        dimension = self._dimensions[history.url, target]
        is_behind = history.lsn > self._tried.get(dimension.url, 0) and dimension.is_behind
        if is_behind and (at_once or self._timers.is_due(dimension, settings.batch_interval)):
            self._timers.restart(dimension)
            self._tried[dimension.url] = history.lsn
            with self._recording_problem(
                Unreplayable, dimension.url, f"{target} is not up to date"
            ):
                dimension.update()
        if dimension.delta:
            self._compact_and_register(dimension.delta, target, at_once)
        return dimension

    def _compact_and_register(self, delta: Delta, target: Target | None, at_once: bool) -> None:
        if self._compacted.get(delta.url) != delta.table.version():
            delta.compact()
            self._compacted[delta.url] = delta.table.version()
        if not self._catalog or not target or self._registered.get(target) == delta.schema:
            return
        if at_once or target not in self.problems or self._timers.is_due(target, _RETRY_SECONDS):
            self._timers.restart(target)
            with self._recording_problem(LakeError, target, f"{target} is not registered"):
                self._catalog.register(target, delta)
                self._registered[target] = delta.schema

    @contextmanager
    def _recording_problem(
        self, kind: type[LakeError], task: object, effect: str
    ) -> Iterator[None]:
        try:
            yield
        except kind as error:
            message = f"{effect}: {error.message}"
            if self.problems.get(task) != message:
                report("warning", message, error.hint)
            self.problems[task] = message
        else:
            self.problems.pop(task, None)
