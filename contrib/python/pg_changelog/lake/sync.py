"""`changelog-lake sync`: reads the log as a subscriber, and commits to each target in its turn."""

import random
import signal
import time
from datetime import UTC, datetime

from pg_changelog import Chunk, Error, ErrorCode, Exporter, Reader, log_state
from pg_changelog.lake.config import Config, Output
from pg_changelog.lake.errors import Conflict, LakeError, report
from pg_changelog.lake.progress import NO_SNAPSHOT_WARNING, Source
from pg_changelog.lake.router import Router
from pg_changelog.lake.targets import Targets, Writer
from pg_changelog.lake.unmatched import warn_of_unmatched
from pg_changelog.lake.upkeep import Timers, Upkeep

_CHUNK_BYTES = 8 << 20
_POLL_SECONDS = 0.2
_PROGRESS_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30


class _Stop:
    """The first SIGINT or SIGTERM asks for a last commit, and the second ends the process."""

    is_requested = False

    def __enter__(self) -> "_Stop":
        self._handlers = {
            n: signal.signal(n, self._request) for n in (signal.SIGINT, signal.SIGTERM)
        }
        return self

    def __exit__(self, *raised: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self.is_requested and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))

    def _request(self, number: int, frame: object) -> None:
        self.is_requested = True
        signal.signal(number, signal.SIG_DFL)


def sync(config: Config, once: bool) -> None:
    if not any(each.enabled for each in config.outputs.values()):
        raise LakeError(
            f"{config.path} enables no output",
            "set enabled = true in [change_history], [auto_cdc] or [files]",
        )
    with _Stop() as stop:
        _run_until_done(config, once, stop)


def _run_until_done(config: Config, once: bool, stop: _Stop) -> None:
    reported: set[str] = set()
    pause = _FIRST_PAUSE
    while not stop.is_requested:
        began = time.monotonic()
        state = log_state(config.log)
        if state.system is None or state.database is None:
            if once:
                return
            if "no log" not in reported:
                reported.add("no log")
                report("note", f"waiting for changelog capture to begin {config.log}")
            time.sleep(_POLL_SECONDS)
            continue
        try:
            targets = Targets(config, Source(state.system, state.database), state.start)
            if state.no_snapshot and not targets.progress.no_snapshot:
                report("warning", NO_SNAPSHOT_WARNING, "copy a table with changelog resnapshot")
                targets.progress.no_snapshot = True
            return _Run(targets, stop, reported).follow(once)
        except Conflict as conflict:
            has_lasted = time.monotonic() - began > _LONGEST_PAUSE
            pause = _FIRST_PAUSE if has_lasted else min(2 * pause, _LONGEST_PAUSE)
            seconds = random.uniform(pause / 4, pause)
            then = f"going on from what it wrote in {seconds:.1f} s"
            report("warning", f"another writer changed {conflict}; {then}")
            stop.sleep(seconds)


class _Run:
    """One pass over the log. A Conflict ends it, because its open targets are then out of date."""

    def __init__(self, targets: Targets, stop: _Stop, reported: set[str]) -> None:
        """`reported` names the messages that are given only once, and is shared by all runs."""
        self._config = targets.config
        self._reported = reported
        self._targets = targets
        self._stop = stop
        self._upkeep = Upkeep(targets.config, targets)
        self._timers = Timers()
        self._timers.restart("backlog")
        self._log_end = self._find_log_end()

    def follow(self, once: bool) -> None:
        router = Router(self._config, self._targets)
        with self._subscribe(follow=not once) as reader:
            # A target that is behind must not seem complete if this run is killed.
            self._targets.save_progress()
            exporter = Exporter(reader, types="delta", plan=router.plan)
            position = self._targets.progress.lsn
            while True:
                chunk = exporter.read(_CHUNK_BYTES)
                ended, unfinished = router.split(chunk)
                router.route(ended)
                if chunk.whole or chunk.position > position:
                    position = max(position, chunk.position)
                    if chunk.caught_up and (position or once) and "names" not in self._reported:
                        self._reported.add("names")
                        warn_of_unmatched(self._config, self._targets.progress)
                    is_last = self._stop.is_requested or (once and chunk.caught_up)
                    self._between_transactions(reader, chunk, is_last)
                    if is_last:
                        break
                router.route(unfinished)
                if chunk.caught_up:
                    # Waiting for the next transaction instead would make a batch of each one.
                    time.sleep(_POLL_SECONDS)
                    self._log_end = self._find_log_end()
        if once and self._upkeep.problems:
            raise LakeError("not every table is up to date", "see the warnings above")

    def _find_log_end(self) -> tuple[int, datetime]:
        """Returns an LSN that a reader has passed when it next catches up, and the time."""
        return log_state(self._config.log).complete, datetime.now(UTC)

    def _between_transactions(self, reader: Reader, chunk: Chunk, is_last: bool) -> None:
        committed = self._commit(chunk, is_last)
        self._upkeep.run(is_last)
        if committed or is_last or self._timers.is_due("progress", _PROGRESS_SECONDS):
            self._acknowledge(reader, chunk)

    def _subscribe(self, follow: bool) -> Reader:
        config, progress = self._config, self._targets.progress
        try:
            return Reader(
                config.log, subscriber=config.subscriber, after=progress.lsn, follow=follow
            )
        except Error as error:
            if error.code not in (ErrorCode.INCOMPLETE, ErrorCode.ORDER):
                raise
            hint = f"remove {progress.url}, and copy the tables again with changelog resnapshot"
            raise LakeError(error.message, hint) from None

    def _commit(self, chunk: Chunk, at_once: bool) -> bool:
        due = []
        for writer, interval in self._intervals():
            has_waited = chunk.caught_up or self._timers.is_due("backlog", interval)
            if writer.pending and (
                at_once or (has_waited and self._timers.is_due(writer, interval))
            ):
                due.append(writer)
        for writer in due:
            self._timers.restart(writer)
            writer.commit(self._targets.source, chunk.position)
        return bool(due)

    def _intervals(self) -> list[tuple[Writer, float]]:
        config, targets = self._config, self._targets
        settings: list[tuple[Writer, Output | None]] = [
            *((history, config.history(history.name)) for history in targets.histories.values()),
            *((landing, config.files.of(name)) for name, landing in targets.landings.items()),
        ]
        return [(writer, own.batch_interval if own else 0) for writer, own in settings]

    def _acknowledge(self, reader: Reader, chunk: Chunk) -> None:
        progress, (complete, now) = self._targets.progress, self._log_end
        pending = [writer.pending - 1 for writer in self._targets.writers if writer.pending]
        progress.lsn = max(progress.lsn, min(pending, default=chunk.position))
        progress.complete = max(progress.complete, progress.lsn)
        if chunk.caught_up and not pending:
            progress.complete, progress.time = max(progress.complete, complete), now
        self._targets.save_progress()
        reader.acknowledge(progress.lsn)
        self._timers.restart("progress")
