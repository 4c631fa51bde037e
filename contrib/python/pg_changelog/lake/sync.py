"""`changelog-lake sync`: reads the log as a subscriber, and commits to each target in its turn."""

import math
import random
import time
from datetime import UTC, datetime

from pg_changelog import Chunk, Error, ErrorCode, Exporter, Reader, log_state
from pg_changelog._sink import Stop
from pg_changelog.lake import console
from pg_changelog.lake.activity import Activity
from pg_changelog.lake.config import Config, Output
from pg_changelog.lake.errors import Conflict, LakeError, Outage, as_lake_error, report
from pg_changelog.lake.parallel import commit_all
from pg_changelog.lake.problems import Problems
from pg_changelog.lake.progress import NO_SNAPSHOT_WARNING, Server, Source
from pg_changelog.lake.router import Router
from pg_changelog.lake.targets import Targets, Writer
from pg_changelog.lake.unmatched import warn_of_unmatched
from pg_changelog.lake.upkeep import Timers, Upkeep

_CHUNK_BYTES = 8 << 20
_POLL_SECONDS = 0.2
_PROGRESS_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30
_FIRST_RETRY, _LONGEST_RETRY = 2, 300
_RETRY_PER_REREADING_TIME = 10
_SILENCE = 30
"""The seconds after which the libraries give up on a request."""
_ONCE_PATIENCE = 45
"""With --once, an outage that has lasted these seconds is an error."""


def sync(config: Config, once: bool, is_quiet: bool = False) -> None:
    if not any(each.enabled for each in config.outputs.values()):
        raise LakeError(
            f"{config.path} enables no output",
            "set enabled = true in [change_history], [auto_cdc] or [files]",
        )
    activity = Activity(is_quiet)
    try:
        with Stop() as stop:
            _run_until_done(config, once, stop, activity)
    finally:
        console.show_bar("")
    if once:
        activity.sum_up()


class _Backoff:
    """Pauses grow while passes keep failing soon after their start."""

    def __init__(self) -> None:
        self._pause = _FIRST_PAUSE
        self._commits = 0
        self.since: float | None = None
        """When the failures began, with no commit since."""

    def next_pause(self, began: float, commits: int) -> float:
        now = time.monotonic()
        has_lasted = now - began > _LONGEST_PAUSE
        self._pause = _FIRST_PAUSE if has_lasted else min(2 * self._pause, _LONGEST_PAUSE)
        if commits != self._commits or self.since is None:
            self.since = now if commits != self._commits else max(began, now - _SILENCE)
        self._commits = commits
        return random.uniform(self._pause / 4, self._pause)


def _run_until_done(config: Config, once: bool, stop: Stop, activity: Activity) -> None:
    reported: set[str] = set()
    problems, backoff, retry = Problems(), _Backoff(), _FIRST_RETRY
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
            source = Source(state.system, state.database)
            targets = Targets(config, source, state.start, problems, activity)
            if state.no_snapshot and not targets.progress.no_snapshot:
                report("warning", NO_SNAPSHOT_WARNING, "copy a table with changelog resnapshot")
                targets.progress.no_snapshot = True
            if not _Run(targets, stop, reported, activity).follow(once, retry):
                return
            has_lasted = time.monotonic() - began > 2 * _LONGEST_RETRY
            retry = _FIRST_RETRY if has_lasted else min(2 * retry, _LONGEST_RETRY)
        except Conflict as conflict:
            seconds = backoff.next_pause(began, activity.commits)
            then = f"going on from what it wrote in {seconds:.1f} s"
            report("warning", f"another writer changed {conflict}; {then}")
            stop.sleep(seconds)
        except Exception as error:
            if not isinstance(outage := as_lake_error(error), Outage):
                raise
            seconds = backoff.next_pause(began, activity.commits)
            lasts = time.monotonic() + seconds - (backoff.since or began)
            if stop.is_requested or (once and lasts > _ONCE_PATIENCE):
                raise outage from None
            report("warning", f"{outage.message}; trying again in {seconds:.1f} s")
            stop.sleep(seconds)


class _Run:
    """One pass over the log. A Conflict ends it, because its open targets are then out of date."""

    def __init__(
        self, targets: Targets, stop: Stop, reported: set[str], activity: Activity
    ) -> None:
        """`reported` names the messages that are given only once, and is shared by all runs."""
        self._config = targets.config
        self._reported = reported
        self._activity = activity
        self._targets = targets
        self._stop = stop
        self._upkeep = Upkeep(targets.config, targets)
        self._timers = Timers()
        self._timers.restart("backlog")
        self._log_end = self._find_log_end()

    def follow(self, once: bool, retry: float) -> bool:
        """Returns True, after at least `retry` seconds, to try a table again that is set aside."""
        began, retry_at = time.monotonic(), math.inf
        router = Router(self._config, self._targets)
        with self._subscribe(follow=not once) as reader:
            # A target that is behind must not seem complete if this run is killed.
            self._targets.save_progress()
            exporter = Exporter(reader, types="delta", plan=router.plan)
            position = self._targets.progress.lsn
            while True:
                chunk = exporter.read(_CHUNK_BYTES)
                count = sum(batch.num_rows for batch in chunk.batches)
                self._activity.note_reading(count, chunk.position, self._last_lsn, chunk.caught_up)
                ended, unfinished = router.split(chunk)
                router.route(ended)
                if chunk.whole or chunk.position > position:
                    position = max(position, chunk.position)
                    if chunk.caught_up and (position or once) and "names" not in self._reported:
                        self._reported.add("names")
                        warn_of_unmatched(self._config, self._targets.progress)
                    now = time.monotonic()
                    if chunk.caught_up and retry_at == math.inf:
                        retry_at = now + max(retry, _RETRY_PER_REREADING_TIME * (now - began))
                    retries = bool(self._targets.set_aside) and now >= retry_at and chunk.caught_up
                    is_last = self._stop.is_requested or retries or (once and chunk.caught_up)
                    self._between_transactions(reader, chunk, is_last)
                    if is_last:
                        break
                router.route(unfinished)
                if chunk.caught_up:
                    # Waiting for the next transaction instead would make a batch of each one.
                    time.sleep(_POLL_SECONDS)
                    self._log_end = self._find_log_end()
        if retries and not self._stop.is_requested:
            return True
        if self._targets.set_aside or (once and self._targets.problems):
            kind = Outage if self._targets.problems.may_pass else LakeError
            raise kind("not every table is up to date", "see the warnings above")
        return False

    def _find_log_end(self) -> tuple[int, datetime]:
        """Returns an LSN that a reader has passed when it next catches up, and the time."""
        state = log_state(self._config.log)
        self._last_lsn = state.last_lsn
        if state.server_system and state.server_database:
            source = Source(state.server_system, state.server_database)
            self._targets.progress.server = Server(source, state.shift)
        return state.complete, datetime.now(UTC)

    def _between_transactions(self, reader: Reader, chunk: Chunk, is_last: bool) -> None:
        commits = self._activity.commits
        committed = self._commit(chunk, is_last)
        self._upkeep.run(is_last)
        self._note_recoveries(chunk)
        committed |= commits != self._activity.commits
        if committed or is_last or self._timers.is_due("progress", _PROGRESS_SECONDS):
            self._acknowledge(reader, chunk)

    def _note_recoveries(self, chunk: Chunk) -> None:
        problems = self._targets.problems
        for writer in self._targets.writers if problems and chunk.caught_up else ():
            if not writer.pending:
                problems.clear(writer.url)
        problems.save(self._config.log, self._config.subscriber)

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
        targets, lsn = self._targets, chunk.position
        with commit_all(due, lambda writer: writer.commit(targets.source, lsn)) as outcomes:
            for writer, outcome in outcomes:
                self._timers.restart(writer)
                with targets.guard(writer.name, writer.url):
                    targets.note_commit(writer.name, writer.url, lsn, *outcome())
                    targets.problems.clear(writer.url)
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
        reached = min(pending, default=chunk.position)
        if not self._targets.set_aside:
            progress.lsn = max(progress.lsn, reached)
        progress.complete = max(progress.complete, progress.lsn, reached)
        if chunk.caught_up and not pending:
            progress.complete, progress.time = max(progress.complete, complete), now
        self._targets.save_progress()
        reader.acknowledge(progress.lsn)
        self._timers.restart("progress")
