"""Opens the targets of a table's name, and notices those that are behind the rest of the lake."""

import contextlib
import zlib
from collections.abc import Iterator

from pg_changelog import Error, Exporter, Reader, Table
from pg_changelog.lake.activity import Activity
from pg_changelog.lake.config import Config, Output, TableOutput
from pg_changelog.lake.errors import RELOAD_HINT, Outage, as_lake_error, report
from pg_changelog.lake.gaps import Gap
from pg_changelog.lake.history import History, TargetTaken
from pg_changelog.lake.landing import Landing, landing_folder
from pg_changelog.lake.names import BOOKKEEPING, Name, Position
from pg_changelog.lake.partitions import Parts
from pg_changelog.lake.places import Places
from pg_changelog.lake.problems import Problems
from pg_changelog.lake.progress import Progress, Source
from pg_changelog.lake.standings import Standings
from pg_changelog.lake.storage import Storage
from pg_changelog.lake.table import Written

Writer = History | Landing

_END: Position = (1 << 64, 0)
_TRIMMED = "the log no longer holds all changes that it needs"


class Targets:
    """A target that fails is set aside: this pass leaves it out, and the lake's position waits."""

    def __init__(
        self, config: Config, source: Source, log_start: int, problems: Problems, activity: Activity
    ) -> None:
        self._activity = activity
        self.problems = problems
        self.set_aside: set[str] = set()
        """By URL."""
        self.source = source
        self.places = Places(config)
        self.storage = self.places.storage
        self.standings = Standings(self.storage, config.subscriber)
        self.progress = Progress(self.storage, config.subscriber)
        self.config = config.knowing(self.progress.partitions, self.progress.spares)
        self.histories: dict[str, History] = {}
        self.landings: dict[Name, Landing] = {}
        self._landing_places: dict[str, Storage] = {}
        self._began_at = 0
        if self.progress.stored:
            source.require(self.progress.stored, self.progress.url)
            if "partitions" not in self.progress.stored:
                self._read_partition_names(log_start)
            self._rewind(log_start)
            self._check_partitions()
        else:
            self._began_at = self.progress.lsn = log_start
            self.progress.began_late = log_start > 0

    def history(self, name: Name) -> History | None:
        settings = self.config.history(name)
        if not settings:
            return None
        folder = settings.folder(name)
        if folder not in self.histories:
            place = self.places.of(settings, name)
            if place.url not in self.set_aside:
                with self.guard(name, place.url):
                    history = self.histories[folder] = History(place, name)
                    if history.target:
                        history.target.require_writable()
                    self._check(history)
        return self.histories.get(folder)

    def landing(self, name: Name) -> Landing | None:
        settings = self.config.files.of(name)
        if settings and name not in self.landings:
            if not (storage := self._landing_places.get(settings.path)):
                storage = Storage(settings.path, self.config.cloud(settings.path))
                self._landing_places[settings.path] = storage
            url = storage.url(landing_folder(name))
            if url not in self.set_aside:
                with self.guard(name, url):
                    self.landings[name] = Landing(storage, name, settings.format)
                    self._check(self.landings[name])
        return self.landings.get(name)

    @contextlib.contextmanager
    def guard(self, name: Name, *urls: str) -> Iterator[None]:
        """Sets these targets of a table aside if the block fails."""
        try:
            yield
        except Exception as error:
            self.require_storage(error)
            for url in urls:
                self.problems.add(url, self.table_id(name), f"{name} is set aside", error)
                self.note(url, None, self.progress.lsn + 1, url)
            self.set_aside.update(urls)
            self.histories = {k: each for k, each in self.histories.items() if each.url not in urls}
            self.landings = {k: each for k, each in self.landings.items() if each.url not in urls}

    def require_storage(self, error: Exception) -> None:
        """Ends the pass if the lake's own storage is away, since every table would wait for it."""
        if isinstance(as_lake_error(error), Outage):
            self.storage.exists(BOOKKEEPING)

    def note(self, url: str, lsn: int | None, missing: int | None, task: object) -> None:
        self.standings.note(self.progress.key(url), lsn, missing, self.problems.message(task))

    def note_commit(self, name: Name, url: str, lsn: int, written: Written, seconds: float) -> None:
        self.standings.note_commit(self.progress.key(url), lsn)
        self._activity.note_commit(name, url, lsn, written, seconds)

    def has_set_aside(self, name: Name) -> bool:
        return self.config.history(name) is not None and self.history(name) is None

    def table_id(self, name: Name) -> int:
        """For `changelog status`, where 0 would mean the whole sink."""
        naming = self.progress.of_name(name, _END)
        return naming.table_id if naming else zlib.crc32(ascii(name).encode()) or 1

    def claim(self, name: Name, table_id: int) -> None:
        """Gives the table a spare history if another table has taken its own."""
        while (settings := self.config.history(name)) and (history := self.history(name)):
            try:
                return history.require_owner(name, table_id)
            except TargetTaken as error:
                self.give_spare(settings, name, error)

    def give_spare(self, settings: TableOutput, name: Name, cause: TargetTaken) -> None:
        self.progress.spares.give_next(settings.wanted_target(name).folder, name)
        report("warning", f"{cause.message}, so it goes to {settings.target(name)}", cause.hint)
        self.progress.save(self.source)

    def of(self, name: Name) -> list[Writer]:
        return [writer for writer in (self.history(name), self.landing(name)) if writer]

    @property
    def writers(self) -> list[Writer]:
        return [*self.histories.values(), *self.landings.values()]

    def save_progress(self) -> None:
        progress = self.progress
        progress.set_aside = sorted(map(progress.key, self.set_aside))
        before = {
            key: progress.targets[key] for key in progress.set_aside if key in progress.targets
        }
        progress.targets = before | {progress.key(each.url): each.lsn > 0 for each in self.writers}
        for history in self.histories.values():
            if history.lsn and history.shapes and not history.pending:
                progress.unsent.pop(history.shapes[-1].table_id, None)
        left_out = self.progress.left_out | {key: list(ids) for key, ids, _ in self._left_out()}
        self.progress.left_out = {key: ids for key, ids in left_out.items() if ids}
        self.progress.save(self.source)
        for writer in self.writers:
            self.note(writer.url, writer.lsn, writer.pending, writer.url)
        self.standings.save()

    def _left_out(self) -> Iterator[tuple[str, Parts, Writer | None]]:
        """Yields the key, left-out partitions and writer of each target of a partitioned table."""
        config, progress = self.config, self.progress
        for name in progress.partitions.names:
            found: list[tuple[Output | None, Writer | None]] = [
                (config.history(name), self.history(name)),
                (config.files.of(name), self.landing(name)),
            ]
            for settings, writer in found:
                if settings and writer:
                    parts = progress.partitions.left_out(name, settings.wants)
                    yield progress.key(writer.url), parts, writer
            if current := config.auto_cdc.of(name):
                parts = progress.partitions.left_out(name, current.wants)
                yield current.target(name).folder, parts, None

    def _check_partitions(self) -> None:
        cause = "it now gets partitions whose earlier changes were left out"
        for key, parts, writer in self._left_out():
            if not parts.issuperset(self.progress.left_out.get(key, ())):
                if writer:
                    self._record_gap(writer, cause)
                else:
                    report("warning", f"{self.storage.url(key)}: {cause}", RELOAD_HINT)

    def _read_partition_names(self, log_start: int) -> None:
        """Upgrades a record that lacks the names of partitions, by reading them from the log."""
        progress = self.progress

        def leave_out(table: Table, lsn: int, seq: int) -> None:
            progress.partitions.record(table, (lsn, seq))

        with contextlib.suppress(Error), Reader(self.config.log, after=log_start) as reader:
            for chunk in Exporter(reader, plan=leave_out):
                for event in chunk.events:
                    progress.announce(event)
                if chunk.position >= progress.lsn:
                    break

    def _check(self, writer: Writer) -> None:
        if writer.stored:
            self.source.require(writer.stored, writer.url)
        if 0 < writer.lsn < self._began_at:
            self._record_gap(writer)

    def _rewind(self, log_start: int) -> None:
        """Reads the log again for a target that is new, was switched off, or has gone back."""
        progress, reached = self.progress, self.progress.lsn
        for naming in progress.first_namings():
            for writer in self.of(naming.name):
                key = progress.key(writer.url)
                was_written, had = progress.targets.get(key), self.standings.of(key).lsn
                if isinstance(writer, History) and writer.has_lost_marker:
                    had = 0  # Its last row may be long before its last commit.
                if was_written is None or (was_written and writer.lsn < max(had, 1)):
                    needed = max(writer.lsn, naming.position[0] - 1)
                    if needed >= log_start:
                        progress.lsn = min(progress.lsn, needed)
                    elif needed < reached:
                        self._record_gap(writer)
        if progress.lsn < reached or progress.set_aside:
            progress.complete, progress.time = progress.lsn, None

    def _record_gap(self, writer: Writer, cause: str = _TRIMMED) -> None:
        report("warning", f"{writer.url}: {cause}", RELOAD_HINT)
        if isinstance(writer, History) and writer.lsn:
            writer.gaps.add(Gap((writer.lsn + 1, 0), cause))
            writer.save_record(self.source)
