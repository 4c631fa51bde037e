"""Drains the same WAL with each plugin and with capture, and compares bytes and seconds."""

import statistics
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from bench.chart import Bar, Panel, bar_chart
from bench.checks import check_changelog, check_pgoutput
from bench.consumers import FROM_PGOUTPUT, PGOUTPUT, PGOUTPUT_OPTIONS, capture, fetch, receive
from bench.section import Report, Settings, markdown_table, scratch_folder, with_spread
from bench.workload import Recording


@dataclass(frozen=True)
class Contender:
    label: str
    plugin: str
    options: tuple[str, ...] = ()
    route: Literal["pg_recvlogical", "SQL", "capture"] = "pg_recvlogical"

    @property
    def is_ours(self) -> bool:
        return self.plugin == "pg_changelog" or self.route == "capture"


DEFAULT = Contender("pg_changelog", "pg_changelog")
BASELINE = Contender(PGOUTPUT, "pgoutput", PGOUTPUT_OPTIONS)
CAPTURE = Contender("changelog capture --once", "pg_changelog", route="capture")
THROUGH_SQL = Contender(f"{PGOUTPUT}, through SQL", "pgoutput", PGOUTPUT_OPTIONS, "SQL")
FLOOR = Contender("no output (the floor)", "floor")
RATIOS = {
    "The plugin, times as fast as pgoutput": (BASELINE, DEFAULT),
    "Capture, times as fast as pgoutput": (BASELINE, CAPTURE),
    "Capture, times as fast as pgoutput through SQL": (THROUGH_SQL, CAPTURE),
    "The plugin's time, as a multiple of the floor": (DEFAULT, FLOOR),
}
CONTENDERS = (
    CAPTURE,
    Contender("changelog capture --once, from pgoutput", "pgoutput", route="capture"),
    DEFAULT,
    Contender("pg_changelog, row-image=changed", "pg_changelog", ("row-image=changed",)),
    BASELINE,
    THROUGH_SQL,
    Contender("wal2json, format 1", "wal2json", ("format-version=1",)),
    Contender("wal2json, format 2", "wal2json", ("format-version=2",)),
    Contender("decoderbufs", "decoderbufs"),
    FLOOR,
)
NOTE = """Ratios are against binary pgoutput through pg_recvlogical, which is also the route of the
rows that name no other. Only capture syncs its files; its bytes are those of the log."""


@dataclass(frozen=True)
class Result:
    """`size` is on disk, where pg_recvlogical adds 1 byte to each message, and COPY 6."""

    size: int
    runs: list[float]

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)


Results = dict[str, dict[str, Result]]


def measure(settings: Settings) -> Report:
    results = {name: _race(name, settings) for name in settings.workloads}
    figures = {
        workload: {label: asdict(r) | {"seconds": r.seconds} for label, r in by_label.items()}
        for workload, by_label in results.items()
    }
    return Report(figures, f"{_ratios(results)}\n\n{_table(results)}", {"drain": _chart(results)})


def _race(workload: str, settings: Settings) -> dict[str, Result]:
    recording = settings.recordings[workload]
    results: dict[str, Result] = {}
    # Taking turns spreads a slow spell of the machine over all contenders.
    for repeat in range(settings.repeats):
        print(f"{workload}: draining, round {repeat + 1} of {settings.repeats}", file=sys.stderr)
        for contender in CONTENDERS:
            with scratch_folder() as folder:
                output = folder / "output"
                seconds = _drain(recording, contender, output)
                size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                results.setdefault(contender.label, Result(size, [])).runs.append(seconds)
                if contender.is_ours:
                    check_changelog(output, recording.changes)
                elif contender.plugin == "pgoutput" and repeat == 0:
                    check_pgoutput(recording.database, output, recording.changes)
                if contender is DEFAULT:
                    output.replace(recording.stream_file)
    return results


def _drain(recording: Recording, contender: Contender, output: Path) -> float:
    slot = recording.slots[contender.plugin]
    if contender.route == "capture":
        return capture(slot, output, *(FROM_PGOUTPUT if contender.plugin == "pgoutput" else ()))
    if contender.route == "SQL":
        return fetch(slot, output, contender.options)
    return receive(slot, output, contender.options, recording.end)


def _ratios(results: Results) -> str:
    """Each ratio is taken within a round."""

    def cell(by_label: dict[str, Result], above: Contender, below: Contender) -> str:
        rounds = zip(by_label[above.label].runs, by_label[below.label].runs, strict=True)
        return with_spread([one / other for one, other in rounds])

    rows = [
        [label, *(cell(by_label, *pair) for by_label in results.values())]
        for label, pair in RATIOS.items()
    ]
    return markdown_table(["Ratio", *results], rows, labels=1)


def _table(results: Results) -> str:
    header = ["Workload", "Contender", "Bytes", "Times smaller", "Seconds", "Times faster"]
    rows = []
    for workload, by_label in results.items():
        baseline = by_label[BASELINE.label]
        for label, result in by_label.items():
            smaller = f"{baseline.size / result.size:,.2f}" if result.size else ""
            faster = f"{baseline.seconds / result.seconds:.2f}"
            size, seconds = f"{result.size:,}", with_spread(result.runs)
            rows.append([workload, label, size, smaller, seconds, faster])
    return markdown_table(header, rows, labels=2) + f"\n\n{NOTE}"


def _chart(results: Results) -> str:
    rows = []
    for workload, by_label in results.items():
        sizes, times = [], []
        for contender in CONTENDERS:
            result, ours = by_label[contender.label], contender.is_ours
            sizes.append(Bar(contender.label, result.size, f"{result.size / 1e6:,.2f} MB", ours))
            times.append(Bar(contender.label, result.seconds, f"{result.seconds:.2f} s", ours))
        rows.append([Panel(f"{workload}: bytes", sizes), Panel(f"{workload}: time", times)])
    return bar_chart("Draining the same WAL with each plugin (shorter is better)", rows)
