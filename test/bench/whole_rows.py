"""Capture with and without --whole-rows, on the same WAL."""

import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.consumers import capture_command, timed
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import FOLDER, WORKLOADS, scaled
from support.database import Database
from support.programs import CHANGELOG, changelog, run
from support.slot import Slot

SIZES = (1_000_000, 10_000_000)
# So many that the journal is merged into the database at least once.
ROUNDS = 8
FLAGS = {"plain": (), "whole": ("--whole-rows", "accounts, tellers, branches")}
NOTE = f"""The workload is oltp, with its updates spread evenly over so many accounts.
It runs {ROUNDS} times, and each capture drains each run. The seconds are their sum, so they include
every merge."""


@dataclass
class Result:
    snapshot: float = 0
    drains: list[float] = field(default_factory=list)
    megabytes: float = 0
    store_megabytes: float = 0


def measure(settings: Settings) -> Report:
    results = {}
    for size in (scaled(size, settings.scale) for size in SIZES):
        print(f"whole rows: {size:,} rows", file=sys.stderr)
        with scratch_server() as server, scratch_folder() as folder:
            results[size] = _race(server.create_database(), folder, size, settings.scale)
    header = ["Stored rows", "Capture", "Snapshot, s", "Drain, s", "Multiple", "Memory, MB"]
    rows = [
        [
            f"{size:,}",
            "--whole-rows" if FLAGS[name] else name,
            f"{each.snapshot:.2f}",
            f"{sum(each.drains):.2f}",
            f"{sum(each.drains) / sum(both['plain'].drains):.2f}",
            f"{each.megabytes:.0f}",
            f"{each.store_megabytes:,.0f}",
        ]
        for size, both in results.items()
        for name, each in both.items()
    ]
    figures = {size: {n: asdict(r) for n, r in both.items()} for size, both in results.items()}
    return Report(figures, f"{markdown_table([*header, 'Store, MB'], rows, labels=2)}\n\n{NOTE}")


def _race(database: Database, folder: Path, size: int, scale: float) -> dict[str, Result]:
    transactions = scaled(WORKLOADS["oltp"].transactions, scale)
    results = {name: Result() for name in FLAGS}

    def script(name: str) -> str:
        return (FOLDER / name).read_text().replace("200000", str(size))

    def capture(name: str) -> float:
        command = capture_command(Slot(database, name), folder / name, "--once", *FLAGS[name])
        seconds = timed("time", "-f", "%M", "-o", folder / "peak", *command, env=database.env)
        peak = int((folder / "peak").read_text()) / 1000
        results[name].megabytes = max(results[name].megabytes, peak)
        return seconds

    database.psql(script("oltp.setup.sql"))
    database.sql("VACUUM ANALYZE")
    for name, result in results.items():
        result.snapshot = capture(name)
    for number in range(ROUNDS):
        work = script("oltp.run.sql").replace("setseed(0.1)", f"setseed({number / ROUNDS})")
        database.psql(f"SET bench.transactions = {transactions};\n{work}")
        for name, result in results.items():
            result.drains.append(capture(name))
    store = (folder / "whole").glob("capture/whole.*")
    results["whole"].store_megabytes = sum(file.stat().st_size for file in store) / 1e6
    _check(database, folder / "whole")
    return results


def _check(database: Database, log: Path) -> None:
    """An update that was not exact would have brought a second reload."""
    changes = changelog("cat", log, "--format", "jsonl", "--tables", "tellers").stdout
    if changes.count('"reason":"snapshot"') != 1 or '"exact":false' in changes:
        raise RuntimeError("--whole-rows lacked a row")
    run(CHANGELOG, "verify", "-d", database.name, "--log", log, env=database.env)
