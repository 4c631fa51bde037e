"""Stream tables against REFRESH MATERIALIZED VIEW, on the 22 queries of TPC-H."""

import json
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from bench.consumers import capture_command
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from support.database import Database
from support.programs import CHANGELOG, PATIENCE, run
from support.slot import Slot
from views import tpch

COMMAND = Path(sys.executable).with_name("changelog-views")
FACTORS = (0.1, 1)
ONE_IN = 1000
NOTE = f"""A batch inserts, updates or deletes one in {ONE_IN:,} orders, with their lines. A stream
table's time is the median of the batches. REFRESH runs once, in the same database, with the same
indexes and `work_mem`. A query that reads neither table is never refreshed, and has no ratio."""


class Figures(NamedTuple):
    """All are seconds."""

    created: dict[str, float]
    followed: dict[str, float]
    refreshed: dict[str, float]
    batch_without: float
    batch_with: float


def measure(settings: Settings) -> Report:
    small, large = (_measure(factor * settings.scale, settings.repeats) for factor in FACTORS)
    ratios = {name: large.refreshed[name] / s for name, s in large.followed.items() if s}
    rows = [
        [
            name.upper(),
            f"{1000 * large.refreshed[name]:,.0f}",
            f"{1000 * seconds:.0f}",
            f"{ratios[name]:.0f}" if seconds else "-",
            f"{seconds / small.followed[name]:.1f}" if seconds else "-",
            f"{large.created[name]:.0f}",
        ]
        for name, seconds in large.followed.items()
    ]
    header = ["Query", "REFRESH, ms", "Batch, ms", "Times faster", "Growth", "Create, s"]
    totals = [
        [f"{factor * settings.scale:g}", *(f"{1000 * s:,.0f}" for s in seconds)]
        for factor, each in zip(FACTORS, (small, large), strict=True)
        for seconds in [(each.batch_without, each.batch_with, sum(each.followed.values()))]
    ]
    titles = ["Scale factor", "Apply alone, ms", "With all 22, ms", "Of that in their deltas, ms"]
    summary = (
        f"The median ratio is {statistics.median(ratios.values()):.0f}, and the lowest "
        f"{min(ratios.values()):.0f}. Growth is from the smaller scale factor, whose batches are a "
        "tenth the size."
    )
    parts = [markdown_table(header, rows, 1), summary, markdown_table(titles, totals, 1), NOTE]
    return Report({"small": small._asdict(), "large": large._asdict()}, "\n\n".join(parts))


def _views(target: Database, *words: str) -> str:
    return run(COMMAND, *words, "-d", target.name, env=target.env).stdout


def _spent(target: Database) -> dict[str, float]:
    listed = json.loads(_views(target, "list", "--format", "json"))
    if any(each["recomputes"] or each["cause"] for each in listed):
        raise RuntimeError(f"not every stream table has followed its changes: {listed}")
    return {each["name"]: each["seconds"] for each in listed}


def _batch(source: Database, target: Database, capture: list[str], number: int) -> float:
    """Apply is held at its lock until the whole batch is in the log."""
    reached = "SELECT changes FROM changelog.position"
    before = target.value(reached)
    target.sql("SELECT pg_advisory_lock(1667788391, 1986618743)")
    source.sql(tpch.change_orders(number, ONE_IN))
    run(*capture, env=source.env)
    started = time.perf_counter()
    target.sql("SELECT pg_advisory_unlock_all()")
    while target.value(reached) == before:
        if time.perf_counter() - started > PATIENCE:
            raise RuntimeError("apply has not finished the batch")
        time.sleep(0.003)
    return time.perf_counter() - started


def _time_refresh(target: Database, query: str) -> float:
    target.sql(f"SET work_mem = '64MB'; CREATE MATERIALIZED VIEW peer AS {query} WITH NO DATA")
    started = time.perf_counter()
    target.sql("REFRESH MATERIALIZED VIEW peer")
    seconds = time.perf_counter() - started
    target.sql("DROP MATERIALIZED VIEW peer")
    return seconds


def _measure(factor: float, repeats: int) -> Figures:
    print(f"scale factor {factor:g}: loading", file=sys.stderr)
    queries = tpch.queries()
    with scratch_server({"shared_buffers": "4GB"}) as server, scratch_folder() as folder:
        source, target, log = server.create_database(), server.create_database(), folder / "log"
        tpch.load(source, factor, folder)
        capture = capture_command(Slot(source, "ours"), log, "--once")
        apply: list[object] = [CHANGELOG, "apply", "--log", log, "-d", target.name]
        for command in capture, [*apply, "--once"]:
            run(*command, env=source.env)
        for each in source, target:
            each.sql("VACUUM ANALYZE")
        argv = [*map(str, apply), "--batch-interval", "1ms"]
        with subprocess.Popen(argv, env=source.env) as applying:
            try:
                # The first batch of each series warms the caches.
                without = [_batch(source, target, capture, n) for n in range(repeats + 1)][1:]
                created = {name: _create(target, name, query) for name, query in queries.items()}
                for statement in "VACUUM ANALYZE", "CHECKPOINT":
                    target.sql(statement)
                batches, spent = [], []
                for number in range(repeats + 1, 2 * repeats + 2):
                    batches.append(_batch(source, target, capture, number))
                    spent.append(_spent(target))
            finally:
                applying.send_signal(signal.SIGTERM)
        followed = {
            name: statistics.median(
                b[name] - a[name] for a, b in zip(spent, spent[1:], strict=False)
            )
            for name in queries
        }
        for name in queries:
            _views(target, "verify", name)
        refreshed = {name: _time_refresh(target, query) for name, query in queries.items()}
        return Figures(
            created, followed, refreshed, *map(statistics.median, (without, batches[1:]))
        )


def _create(target: Database, name: str, query: str) -> float:
    print(f"{name}: creating", file=sys.stderr)
    started = time.perf_counter()
    _views(target, "create", name, "--query", query)
    return time.perf_counter() - started
