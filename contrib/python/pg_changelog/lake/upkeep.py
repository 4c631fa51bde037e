"""Work after a history's commits: its dimension, expiry, compaction, vacuum and the catalog."""

import time
from collections.abc import Sequence

from pg_changelog.lake.catalog import Catalog
from pg_changelog.lake.compaction import compact_history
from pg_changelog.lake.config import AutoCdc, Config, Target
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.dimension import Dimension
from pg_changelog.lake.errors import Unreplayable
from pg_changelog.lake.expiry import expire
from pg_changelog.lake.history import History, TargetTaken
from pg_changelog.lake.parallel import THREADS, Outcome, commit_all
from pg_changelog.lake.table import LakeTable
from pg_changelog.lake.targets import Targets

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
        self._holders: dict[str, History] = {}
        """By a dimension's URL. It may not have been created yet."""
        self._tried: dict[str, int] = {}
        self._registered: dict[Target, object] = {}
        self._compacted: dict[str, object] = {}
        self._problems = targets.problems

    def run(self, at_once: bool) -> None:
        ready = [
            (history, settings)
            for history in self._targets.histories.values()
            if (settings := self._config.history(history.name))
            and history.target
            and history.shapes
            and not history.pending
        ]
        self._update_dimensions([history for history, _ in ready], at_once)
        for history, settings in ready:
            name, table_id, dimension = history.name, _table_id(history), self._dimension(history)
            if at_once or self._may_try(history.url):
                task, effect = ("upkeep", history.url), f"{name} is not tidied up"
                with self._problems.watching(task, table_id, effect):
                    self._tidy_up(history, dimension, settings.retention_days)
            if settings.enabled:
                self._register(history.target, settings.target(name), table_id, at_once)
            if dimension and (current := self._config.auto_cdc.of(name)):
                self._register(dimension.target, current.target(name), table_id, at_once)

    def _may_try(self, url: str) -> bool:
        task = "upkeep", url
        if task in self._problems and not self._timers.is_due(task, _RETRY_SECONDS):
            return False
        self._timers.restart(task)
        return True

    def _tidy_up(self, history: History, dimension: Dimension | None, days: float) -> None:
        current = dimension.target if dimension else None
        # A dimension that could not be opened, or is only waiting for its turn, needs its changes.
        is_lost = self._config.auto_cdc.of(history.name) and not dimension
        if self._timers.is_due(history, _HOUR) and not is_lost:
            waits = dimension and self._tried.get(dimension.url) != history.lsn
            limit = dimension.lsn if dimension and waits else history.lsn
            expire(history, self._targets.source, days, limit)
            for table in filter(None, (history.target, current)):
                table.vacuum()
            self._timers.restart(history)
        if history.target and self._compacted.get(history.url) != history.target.version:
            compact_history(history.target)
            self._compacted[history.url] = history.target.version
        if dimension and current and self._compacted.get(current.url) != current.version:
            dimension.compact()
            self._compacted[current.url] = current.version

    def _dimension(self, history: History) -> Dimension | None:
        settings = self._config.auto_cdc.of(history.name)
        if not settings:
            return None
        return self._dimensions.get((history.url, settings.target(history.name)))

    def _open_dimension(self, history: History, settings: AutoCdc) -> Dimension:
        targets, name = self._targets, history.name
        while (key := (history.url, settings.target(name))) not in self._dimensions:
            place = targets.places.of(settings, name)
            try:
                if (holder := self._holders.get(place.url, history)) is not history:
                    raise TargetTaken(place.url, holder.name, name, "auto_cdc")
                self._dimensions[key] = Dimension(
                    place, settings, history, targets.source, targets.progress.partitions
                )
                self._holders[place.url] = history
            except TargetTaken as error:
                if not error.is_ours:
                    raise
                targets.give_spare(settings, name, error)
        return self._dimensions[key]

    def _update_dimensions(self, histories: Sequence[History], at_once: bool) -> None:
        due = [(h, found) for h in histories if (found := self._due_dimension(h, at_once))]
        by_threads: dict[int, list[tuple[History, Dimension]]] = {}
        for pair in due:
            by_threads.setdefault(THREADS if pair[1].is_light else 1, []).append(pair)
        for threads, group in by_threads.items():
            with commit_all(group, lambda pair: pair[1].update(), threads) as outcomes:
                for pair, outcome in outcomes:
                    self._note_outcome(*pair, outcome)

    def _note_outcome(self, history: History, dimension: Dimension, outcome: Outcome) -> None:
        try:
            written = outcome()
        except Exception as error:
            self._note_failure(history, error)
        else:
            self._problems.clear(_task(history))
            self._targets.note_commit(history.name, dimension.url, dimension.lsn, *written)

    def _due_dimension(self, history: History, at_once: bool) -> Dimension | None:
        settings, task = self._config.auto_cdc.of(history.name), _task(history)
        if not settings or not (
            self._dimension(history) or at_once or self._timers.is_due(task, _RETRY_SECONDS)
        ):
            return None
        try:
            dimension = self._open_dimension(history, settings)
            missing, is_behind = dimension.missing, dimension.is_behind
        except Exception as error:
            self._note_failure(history, error)
            return None
        if not is_behind:
            self._problems.clear(task)
        self._targets.note(dimension.url, dimension.lsn, missing, task)
        has_waited = at_once or self._timers.is_due(dimension, settings.batch_interval)
        if not is_behind or not has_waited or history.lsn <= self._tried.get(dimension.url, 0):
            return None
        self._timers.restart(dimension)
        return dimension

    def _note_failure(self, history: History, error: Exception) -> None:
        """One that lacks rows waits for more changes. After any other failure it is opened anew."""
        settings, dimension = self._config.auto_cdc.of(history.name), self._dimension(history)
        assert settings
        target, task = settings.target(history.name), _task(history)
        url = self._targets.places.of(settings, history.name).url
        self._targets.require_storage(error)
        self._problems.add(task, _table_id(history), f"{target} is not up to date", error)
        self._targets.note(url, None, dimension.missing if dimension else None, task)
        if isinstance(error, Unreplayable):
            self._tried[url] = history.lsn
        else:
            self._timers.restart(task)
            self._dimensions.pop((history.url, target), None)

    def _register(
        self, table: LakeTable | None, target: Target, table_id: int, at_once: bool
    ) -> None:
        if not self._catalog or not isinstance(table, Delta):
            return
        if self._registered.get(target) != table.schema and (
            at_once or target not in self._problems or self._timers.is_due(target, _RETRY_SECONDS)
        ):
            self._timers.restart(target)
            with self._problems.watching(target, table_id, f"{target} is not registered"):
                self._catalog.register(target, table)
                self._registered[target] = table.schema


def _task(history: History) -> object:
    return "dimension", history.url


def _table_id(history: History) -> int:
    return history.shapes[-1].table_id
