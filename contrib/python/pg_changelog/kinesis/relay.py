"""Reads a log as a subscriber, and acknowledges each batch once Kinesis has stored all of it."""

import argparse
import json
import os
import random
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from pg_changelog import Reader, _native, log_state
from pg_changelog._command import CommandError, report
from pg_changelog._sink import Health, Stop
from pg_changelog.kinesis.cli import PROGRAM
from pg_changelog.kinesis.stream import Passing, Record, Stream, size_of
from pg_changelog.kinesis.waves import Waves

T = TypeVar("T")

_BATCH_BYTES = 4 << 20
_IDLE_SECONDS = 0.5
_ACKNOWLEDGE_SECONDS = 1
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 8
_QUIET_SECONDS, _REMINDER_SECONDS = 2, 60


class _Stopped(Exception):
    pass


def relay(arguments: argparse.Namespace, filters: Mapping[str, str]) -> None:
    name = arguments.subscriber or f"kinesis-{arguments.stream}"[:100]
    stream = Stream(arguments.stream, arguments.endpoint, arguments.region)
    with Stop() as stop:
        run = _Relay(arguments, name, stream, stop)
        try:
            # A mistyped stream must not leave a subscriber, which would hold back retention.
            run.persist(stream.look)
            _require_filters(arguments, name, filters)
            with Reader(arguments.log, subscriber=name, follow=not arguments.once) as reader:
                run.follow(reader)
        except _Stopped:
            if arguments.once:
                raise CommandError("stopped by a signal before catching up") from None


def _require_filters(arguments: argparse.Namespace, name: str, given: Mapping[str, str]) -> None:
    """What a filter drops is passed for good, so a later run may not differ unnoticed."""
    stored = _native.create_subscriber(os.fsencode(arguments.log), name, dict(given))
    for option, value in given.items():
        if stored[option] != value:
            has = f'its filter {option} is "{stored[option]}"' if stored[option] else f"no {option}"
            raise CommandError(
                f'subscriber "{name}" exists with {has}, but "{value}" was given',
                f"leave the option out, or use changelog subscribers --log DIR filter {name}",
            )


class _Relay:
    def __init__(self, arguments: argparse.Namespace, name: str, stream: Stream, stop: Stop):
        self._arguments, self._name, self._stream, self._stop = arguments, name, stream, stop
        self._health: Health | None = None
        self._database: str | None = None

    def follow(self, reader: Reader) -> None:
        self._health, acknowledged = Health(), 0.0
        self._report(None)
        while not self._stop.is_requested:
            before = reader.position
            records, is_caught_up = self._read(reader)
            self._send(reader, records, before)
            is_done = is_caught_up and self._arguments.once
            if is_done or time.monotonic() - acknowledged >= _ACKNOWLEDGE_SECONDS:
                reader.acknowledge()
                acknowledged = time.monotonic()
            if is_done:
                return
            if is_caught_up:
                reader.wait(_IDLE_SECONDS)
        reader.acknowledge()
        raise _Stopped

    def _read(self, reader: Reader) -> tuple[list[Record], bool]:
        self._database = self._database or log_state(self._arguments.log).database
        if self._database is None:
            return [], True
        as_strings = self._arguments.decimals == "string"
        names = self._stream.name, self._database
        return _native.render_records(_BATCH_BYTES, *names, as_strings, reader._handle)

    def _send(self, reader: Reader, records: Sequence[Record], position: int) -> None:
        """All that comes before a record that is too large is sent first."""
        if records:
            self.persist(self._stream.look)
        limit = self._stream.largest_record
        count = next((n for n, each in enumerate(records) if size_of(each) > limit), len(records))
        waves = Waves(records[:count])
        while waves:
            self.persist(lambda: self._put(waves))
        if count < len(records):
            lsn = records[count][2]
            reader.acknowledge(max((r[2] for r in records[:count] if r[2] < lsn), default=position))
            raise self._too_large(records[count])

    def _put(self, waves: Waves) -> None:
        self._stop.sleep(self._stream.pause)
        taken = waves.take(self._stream.most_bytes)
        try:
            failures = self._stream.put(taken)
        except Passing:
            waves.settle(taken, [True] * len(taken))
            raise
        waves.settle(taken, failures)
        if all(failures):
            raise Passing(f"Kinesis refuses records: {failures[0]}")

    def persist(self, action: Callable[[], T]) -> T:
        """Short troubles, such as throttling, are not worth a word."""
        pause, speak_at = _FIRST_PAUSE, time.monotonic() + _QUIET_SECONDS
        while not self._stop.is_requested:
            try:
                result = action()
            except Passing as trouble:
                if time.monotonic() >= speak_at:
                    report(PROGRAM, "warning", f"{trouble.message}; trying again")
                    self._report(trouble)
                    speak_at = time.monotonic() + _REMINDER_SECONDS
                self._stop.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                self._report(None)
                return result
        raise _Stopped

    def _report(self, trouble: Passing | None) -> None:
        if self._health:
            problems = [(0, trouble.message, trouble.hint)] if trouble else []
            self._health.save(self._arguments.log, self._name, problems)

    def _too_large(self, record: Record) -> CommandError:
        change = json.loads(record[1])
        source, headers = change.get("source", change), change["headers"]
        subject = f"table {source['schema']}.{source['table']}" if source["table"] else "a message"
        return CommandError(
            f"the change of {subject} at {headers['changelog.lsn']}:{headers['changelog.seq']} "
            f"takes {size_of(record):,} bytes, and the stream {self._stream.name} takes at most "
            f"{self._stream.largest_record:,}",
            "raise the stream's largest record size, or leave out the large column with "
            f"changelog subscribers --log DIR filter {self._name} --exclude-columns ...; "
            "that replaces all its filters, so give the others again",
        )
