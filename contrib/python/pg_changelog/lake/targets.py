"""Opens the targets of a table's name, and notices those that are behind the rest of the lake."""

from pg_changelog.lake.config import Config
from pg_changelog.lake.errors import report
from pg_changelog.lake.history import History
from pg_changelog.lake.landing import Landing
from pg_changelog.lake.names import Name
from pg_changelog.lake.progress import Progress, Source
from pg_changelog.lake.storage import Storage

Writer = History | Landing


class Targets:
    def __init__(self, config: Config, source: Source, log_start: int) -> None:
        self._config = config
        self.source = source
        self.storage = Storage(config.storage, config.s3)
        self.progress = Progress(self.storage, config.subscriber)
        self.histories: dict[str, History] = {}
        self.landings: dict[Name, Landing] = {}
        self._places: dict[str, Storage] = {}
        self._began_at = 0
        if self.progress.stored:
            source.require(self.progress.stored, self.progress.url)
            self._rewind(log_start)
        else:
            self._began_at = self.progress.lsn = log_start
            self.progress.began_late = log_start > 0

    def history(self, name: Name) -> History | None:
        settings = self._config.history(name)
        if not settings:
            return None
        folder = settings.folder(name)
        if folder not in self.histories:
            self.histories[folder] = History(self.storage, folder, name)
            self._check(self.histories[folder])
        return self.histories[folder]

    def landing(self, name: Name) -> Landing | None:
        settings = self._config.files.of(name)
        if settings and name not in self.landings:
            if settings.path not in self._places:
                self._places[settings.path] = Storage(settings.path, self._config.s3)
            self.landings[name] = Landing(self._places[settings.path], name, settings.format)
            self._check(self.landings[name])
        return self.landings.get(name)

    def of(self, name: Name) -> list[Writer]:
        return [writer for writer in (self.history(name), self.landing(name)) if writer]

    @property
    def writers(self) -> list[Writer]:
        return [*self.histories.values(), *self.landings.values()]

    def save_progress(self) -> None:
        self.progress.targets = {self.progress.key(each.url): each.lsn > 0 for each in self.writers}
        self.progress.save(self.source)

    def _check(self, writer: Writer) -> None:
        if writer.stored:
            self.source.require(writer.stored, writer.url)
        if 0 < writer.lsn < self._began_at:
            self._note_hole(writer)

    def _rewind(self, log_start: int) -> None:
        """Reads the log again for a target that is new, was switched off, or was removed."""
        progress, reached = self.progress, self.progress.lsn
        for naming in progress.first_namings():
            for writer in self.of(naming.name):
                was_written = progress.targets.get(progress.key(writer.url))
                if was_written is None or (was_written and not writer.lsn):
                    needed = max(writer.lsn, naming.position[0] - 1)
                    if needed >= log_start:
                        progress.lsn = min(progress.lsn, needed)
                    elif needed < reached:
                        self._note_hole(writer)
        if progress.lsn < reached:
            progress.complete, progress.time = progress.lsn, None

    def _note_hole(self, writer: Writer) -> None:
        cause = "the log no longer holds all changes that it needs"
        report(
            "warning", f"{writer.url}: {cause}", "copy the table again with changelog resnapshot"
        )
        if isinstance(writer, History) and writer.lsn:
            writer.gaps[writer.lsn + 1, 0] = cause
            writer.save_record(self.source)
