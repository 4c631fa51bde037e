"""Work after a history's commits: its dimension, expiry, compaction, vacuum and the catalog."""

import time

from pg_changelog.lake.catalog import Catalog
from pg_changelog.lake.config import AutoCdc, Config, Target
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.dimension import Dimension
from pg_changelog.lake.errors import Unreplayable
from pg_changelog.lake.expiry import expire
from pg_changelog.lake.history import History, TargetTaken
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
    """A task that fails for one table is kept among the problems, and the other tables go on."""

    def __init__(self, config: Config, targets: Targets) -> None:
        self._config = config
        self._targets = targets
        self._timers = Timers()
        self._catalog = Catalog(config.unity_catalog) if config.unity_catalog else None
        self._dimensions: dict[tuple[str, Target], Dimension] = {}
        self._tried: dict[str, int] = {}
        self._registered: dict[Target, object] = {}
        self._compacted: dict[str, int] = {}
        self._problems = targets.problems

    def run(self, at_once: bool) -> None:
        for history in list(self._targets.histories.values()):
            settings = self._config.history(history.name)
            if not settings or not history.delta or not history.shapes or history.pending:
                continue
            name, table_id = history.name, history.shapes[-1].table_id
            dimension = self._update_dimension(history, at_once)
            if at_once or self._may_try(history.url):
                with self._problems.watching(
                    ("upkeep", history.url), table_id, f"{name} is not tidied up"
                ):
                    self._tidy_up(history, dimension, settings.retention_days)
            self._register(
                history.delta,
                settings.target(name) if settings.enabled else None,
                table_id,
                at_once,
            )

    def _may_try(self, url: str) -> bool:
        task = "upkeep", url
        if task in self._problems and not self._timers.is_due(task, _RETRY_SECONDS):
            return False
        self._timers.restart(task)
        return True

    def _tidy_up(self, history: History, dimension: Dimension | None, days: float) -> None:
        deltas = [delta for delta in (history.delta, dimension and dimension.delta) if delta]
        # A dimension that could not be opened, or is only waiting for its turn, needs its changes.
        is_lost = self._config.auto_cdc.of(history.name) and not dimension
        if self._timers.is_due(history, _HOUR) and not is_lost:
            waits = dimension and self._tried.get(dimension.url) != history.lsn
            limit = dimension.lsn if dimension and waits else history.lsn
            expire(history, self._targets.source, days, limit)
            for delta in deltas:
                vacuum(delta.storage, delta.folder)
            self._timers.restart(history)
        for delta in deltas:
            if self._compacted.get(delta.url) != delta.table.version():
                delta.compact()
                self._compacted[delta.url] = delta.table.version()

    def _open_dimension(self, history: History, settings: AutoCdc) -> Dimension:
        targets = self._targets
        while (key := (history.url, settings.target(history.name))) not in self._dimensions:
            try:
                self._dimensions[key] = Dimension(
                    targets.storage, settings, history, targets.source, targets.progress.partitions
                )
            except TargetTaken as error:
                if not error.is_ours:
                    raise
                targets.give_spare(settings, history.name, error)
        return self._dimensions[key]

    def _update_dimension(self, history: History, at_once: bool) -> Dimension | None:
        """One that lacks rows waits for more changes. After any other failure it is opened anew."""
        settings = self._config.auto_cdc.of(history.name)
        if not settings:
            return None
        task, table_id = ("dimension", history.url), history.shapes[-1].table_id
        is_open = (history.url, settings.target(history.name)) in self._dimensions
        if not (is_open or at_once or self._timers.is_due(task, _RETRY_SECONDS)):
            return None
        try:
            dimension = self._open_dimension(history, settings)
            if not dimension.is_behind:
                self._problems.clear(task)
            elif history.lsn > self._tried.get(dimension.url, 0) and (
                at_once or self._timers.is_due(dimension, settings.batch_interval)
            ):
                self._timers.restart(dimension)
                dimension.update()
                self._problems.clear(task)
        except Exception as error:
            target = settings.target(history.name)
            self._problems.add(task, table_id, f"{target} is not up to date", error)
            if not isinstance(error, Unreplayable):
                self._timers.restart(task)
                self._dimensions.pop((history.url, target), None)
                return None
            self._tried[dimension.url] = history.lsn
        if dimension.delta:
            self._register(dimension.delta, settings.target(history.name), table_id, at_once)
        return dimension

    def _register(self, delta: Delta, target: Target | None, table_id: int, at_once: bool) -> None:
        if not self._catalog or not target or self._registered.get(target) == delta.schema:
            return
        if at_once or target not in self._problems or self._timers.is_due(target, _RETRY_SECONDS):
            self._timers.restart(target)
            with self._problems.watching(target, table_id, f"{target} is not registered"):
                self._catalog.register(target, delta)
                self._registered[target] = delta.schema
