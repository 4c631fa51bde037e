"""`changelog-lake status`: each target's state, lag and last commit."""

import argparse
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pg_changelog import Exporter, Reader, Table, format_lsn, log_state
from pg_changelog.lake import config
from pg_changelog.lake.errors import printable
from pg_changelog.lake.landing import landing_folder
from pg_changelog.lake.names import Name
from pg_changelog.lake.partitions import name_of
from pg_changelog.lake.places import Places
from pg_changelog.lake.progress import Progress
from pg_changelog.lake.standings import Standing, Standings

_SET_ASIDE = "set aside"


class Row(NamedTuple):
    """The fields of the JSON."""

    table: str
    output: str
    target: str
    state: str
    lsn: str | None
    last_commit: str | None
    lag_bytes: int
    lag_seconds: float
    cause: str | None


def run(arguments: argparse.Namespace) -> int:
    settings = config.load(arguments.config)
    rows = list(_rows(settings))
    if arguments.format == "json":
        tables = [row._asdict() for row in rows]
        print(json.dumps({"subscriber": settings.subscriber, "tables": tables}, indent=2))
    else:
        is_text = arguments.format == "text"
        print(*(_text(rows) if is_text else _metrics(settings.subscriber, rows)), sep="\n")
    return int(any(row.state == _SET_ASIDE for row in rows))


def _rows(settings: config.Config) -> Iterator[Row]:
    places, log, now = Places(settings), log_state(settings.log), datetime.now(UTC)
    progress = Progress(places.storage, settings.subscriber)
    standings = Standings(places.storage, settings.subscriber)
    unread = _read_on(settings.log, max(progress.complete, log.start), log.last_lsn, progress)
    settings = settings.knowing(progress.partitions, progress.spares)

    @cache
    def age(lsn: int) -> float:
        with Reader(settings.log, after=min(max(lsn - 1, log.start), log.last_lsn)) as reader:
            time = next((change.time for change in reader if change.time), now)
        return round(max((now - time).total_seconds(), 0), 3)

    for name in sorted({each.name for each in progress.first_namings()} | unread.keys()):
        history = Standing()
        for output, url in _targets(settings, places, name):
            own = standings.of(progress.key(url))
            history = own if output in ("change_history", "") else history
            before = history if output == "auto_cdc" else own
            first = min(filter(None, (own.missing, before.missing, unread.get(name))), default=0)
            cause = own.cause or before.cause
            if output:
                yield Row(
                    table=str(name),
                    output=output,
                    target=url,
                    state=_SET_ASIDE if cause else "behind" if first else "current",
                    lsn=format_lsn(own.lsn) if own.lsn else None,
                    last_commit=own.committed,
                    lag_bytes=max(log.last_lsn - first + 1, 0) if first else 0,
                    lag_seconds=age(first) if first else 0,
                    cause=cause,
                )


def _targets(settings: config.Config, places: Places, name: Name) -> Iterator[tuple[str, str]]:
    """Yields each output's section and URL. A history kept only for [auto_cdc] has no section."""
    if history := settings.history(name):
        yield "change_history" if history.enabled else "", places.of(history, name).url
    if current := settings.auto_cdc.of(name):
        yield "auto_cdc", places.of(current, name).url
    if files := settings.files.of(name):
        yield "files", f"{files.path}/{landing_folder(name)}"


def _read_on(log: Path, after: int, end: int, progress: Progress) -> dict[Name, int]:
    """Returns the first LSN of each table in the part of the log that sync has not read."""
    found: dict[Name, int] = {}

    def leave_out(table: Table, lsn: int, seq: int) -> None:
        progress.partitions.record(table, (lsn, seq))
        found.setdefault(name_of(table), lsn)

    if after < end:
        with Reader(log, after=after) as reader:
            for event in (e for chunk in Exporter(reader, plan=leave_out) for e in chunk.events):
                name = name_of(event.table)
                found[name] = min(found.get(name, event.lsn), event.lsn)
    return found


def _text(rows: Sequence[Row]) -> Iterator[str]:
    lines = [["table", "output", "state", "lag", "lsn", "last commit"]]
    for row in rows:
        committed = f"{row.last_commit[:19]}Z" if row.last_commit else "-"
        lag = f"{row.lag_seconds:.0f} s"
        lines.append([printable(row.table), row.output, row.state, lag, row.lsn or "-", committed])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()
    yield from dict.fromkeys(printable(row.cause) for row in rows if row.cause)


def _metrics(subscriber: str, rows: Sequence[Row]) -> Iterator[str]:
    def committed(row: Row) -> float | None:
        return datetime.fromisoformat(row.last_commit).timestamp() if row.last_commit else None

    for name, meaning, values in (
        ("set_aside", "1 if it cannot be written", [int(bool(row.cause)) for row in rows]),
        ("lag_bytes", "WAL since its first missing change", [row.lag_bytes for row in rows]),
        ("lag_seconds", "The age of its first missing change", [row.lag_seconds for row in rows]),
        ("last_commit_timestamp_seconds", "When it was last written", list(map(committed, rows))),
    ):
        yield f"# HELP changelog_lake_{name} {meaning}."
        yield f"# TYPE changelog_lake_{name} gauge"
        for row, value in zip(rows, values, strict=True):
            labels = {"subscriber": subscriber, "table": row.table, "output": row.output}
            listed = ",".join(f'{key}="{_label(text)}"' for key, text in labels.items())
            if value is not None:
                yield f"changelog_lake_{name}{{{listed}}} {value}"


def _label(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')
