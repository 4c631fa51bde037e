"""Drains the same WAL through pg_recvlogical with each plugin, and compares bytes and seconds."""

import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.chart import Bar, Panel, bar_chart
from bench.section import WORKLOAD_FOLDER, Report, Settings, markdown_table
from support.database import Database
from support.programs import BUILD, PG_CONFIG, changelog, run
from support.server import Server
from support.slot import Slot

# The WAL stays in place, and no checkpoint runs while a plugin is timed.
SERVER_SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "16GB", "checkpoint_timeout": "1d"}


@dataclass(frozen=True)
class Contender:
    label: str
    plugin: str
    options: tuple[str, ...] = ()


BASELINE = Contender(
    "pgoutput, binary", "pgoutput", ("proto_version=1", "publication_names=bench", "binary=true")
)
CONTENDERS = (
    Contender("pg_changelog", "pg_changelog"),
    Contender("pg_changelog, row-image=changed", "pg_changelog", ("row-image=changed",)),
    BASELINE,
    Contender("wal2json, format 1", "wal2json", ("format-version=1",)),
    Contender("wal2json, format 2", "wal2json", ("format-version=2",)),
    Contender("decoderbufs", "decoderbufs"),
    Contender("no output (the floor)", "floor"),
)


@dataclass(frozen=True)
class Result:
    """`size` is that of pg_recvlogical's file, so it counts a newline for each message."""

    size: int
    runs: list[float]

    @property
    def seconds(self) -> float:
        return min(self.runs)


Results = dict[str, dict[str, Result]]


def measure(settings: Settings) -> Report:
    major = run(PG_CONFIG, "--version").stdout.split()[1].split(".")[0]
    floor = BUILD / "bench" / f"floor-{major}" / "floor.so"
    server = Server(SERVER_SETTINGS, plugins=["wal2json", "decoderbufs", floor])
    try:
        results = {name: _race(server, name, settings.repeats) for name in settings.workloads}
    finally:
        server.remove()
    figures = {
        workload: {label: asdict(r) | {"seconds": r.seconds} for label, r in by_label.items()}
        for workload, by_label in results.items()
    }
    return Report(figures, _table(results), {"drain": _chart(results)})


def _race(server: Server, workload: str, repeats: int) -> dict[str, Result]:
    print(f"{workload}: writing the WAL", file=sys.stderr)
    database = server.create_database()
    database.psql(WORKLOAD_FOLDER / f"{workload}.setup.sql")
    database.sql("CREATE PUBLICATION bench FOR ALL TABLES")
    # Creating the slots first reports a missing plugin before the long part.
    slots = {contender: database.create_slot(contender.plugin) for contender in CONTENDERS}
    database.psql(WORKLOAD_FOLDER / f"{workload}.run.sql")
    database.sql("CHECKPOINT")
    end = database.lsn()

    # Taking turns spreads a slow spell of the machine over all contenders.
    drains: dict[Contender, list[tuple[int, float]]] = {contender: [] for contender in CONTENDERS}
    for repeat in range(repeats):
        print(f"{workload}: draining, round {repeat + 1} of {repeats}", file=sys.stderr)
        for contender, slot in slots.items():
            drains[contender].append(_drain(database, slot, contender, end))
    server.drop_database(database)
    return {c.label: Result(each[0][0], [s for _, s in each]) for c, each in drains.items()}


def _drain(database: Database, slot: Slot, contender: Contender, end: str) -> tuple[int, float]:
    copy = slot.copy("timed")
    with tempfile.NamedTemporaryFile() as file:
        command = copy.recvlogical_command(file.name, *contender.options, end=end)
        started = time.perf_counter()
        run(*command, "--fsync-interval=0", env=database.env)
        seconds = time.perf_counter() - started
        if contender.plugin == "pg_changelog":
            changelog("inspect", file.name)  # A stream that cannot be read must not win.
        size = Path(file.name).stat().st_size
    copy.drop()
    return size, seconds


def _table(results: Results) -> str:
    header = ["Workload", "Plugin", "Bytes", "Times smaller", "Seconds", "Times faster"]
    rows = []
    for workload, by_label in results.items():
        baseline = by_label[BASELINE.label]
        for label, result in by_label.items():
            smaller = f"{baseline.size / result.size:,.2f}" if result.size else ""
            faster = f"{baseline.seconds / result.seconds:.2f}"
            size, seconds = f"{result.size:,}", f"{result.seconds:.2f}"
            rows.append([workload, label, size, smaller, seconds, faster])
    return markdown_table(header, rows, labels=2) + "\n\nRatios are against binary pgoutput."


def _chart(results: Results) -> str:
    rows = []
    for workload, by_label in results.items():
        sizes, times = [], []
        for contender in CONTENDERS:
            result, ours = by_label[contender.label], contender.plugin == "pg_changelog"
            sizes.append(Bar(contender.label, result.size, f"{result.size / 1e6:,.2f} MB", ours))
            times.append(Bar(contender.label, result.seconds, f"{result.seconds:.2f} s", ours))
        rows.append([Panel(f"{workload}: bytes sent", sizes), Panel(f"{workload}: time", times)])
    return bar_chart("Draining the same WAL with each plugin (shorter is better)", rows)
