"""How time and peak memory grow with ten times the rows, transactions or tables."""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench.checks import check_changelog, check_equal, check_pgoutput
from bench.consumers import (
    PGOUTPUT_OPTIONS,
    PUBLICATION,
    capture_command,
    copy_of,
    receive,
)
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import scaled
from support.database import Database
from support.programs import CHANGELOG, run
from support.slot import Slot

FACTOR = 10
SAMPLE_SECONDS = 0.005
NOTE = """A WAL sender's memory is its private pages, sampled every 5 ms, and
logical_decoding_work_mem is 1 MB so that the server's buffer does not hide the plugin's. The
commands' memory is their peak resident size. Times include starting and connecting."""


@dataclass(frozen=True)
class Case:
    """The transactions take the tables in turn."""

    tables: int = 1
    transactions: int = 1
    rows_each: int = 1


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(settings: Settings) -> Report:
    rows, transactions, tables = (scaled(n, settings.scale) for n in (50_000, 10_000, 1_000))
    steps = (1, FACTOR)
    dimensions = {
        "rows in one transaction": {n * rows: Case(rows_each=n * rows) for n in steps},
        "transactions": {n * transactions: Case(transactions=n * transactions) for n in steps},
        "tables": {n * tables: Case(n * tables, n * tables) for n in steps},
    }
    figures, lines = {}, []
    with scratch_server({"logical_decoding_work_mem": "1MB"}) as server:
        for dimension, cases in dimensions.items():
            title = f"{min(cases):,} and {max(cases):,} {dimension}"
            print(f"growth: {title}", file=sys.stderr)
            small, large = (
                _race(server.create_database(), case, settings.repeats) for case in cases.values()
            )
            figures[title] = {k: [small[k]._asdict(), large[k]._asdict()] for k in small}
            lines += [[title, label, *_cells(small[label], large[label])] for label in small]
    header = ["Sizes", "Process", "Seconds", "At 10x", "Growth", "MB", "At 10x", "Growth"]
    return Report(figures, f"{markdown_table(header, lines, labels=2)}\n\n{NOTE}")


def _cells(small: Cost, large: Cost) -> list[str]:
    cells = []
    for before, after, digits in zip(small, large, (3, 1), strict=True):
        # A WAL sender may end before its first sample.
        growth = f"{after / before:.1f}" if before and after else ""
        cells += [f"{n:.{digits}f}" if n else "" for n in (before, after)] + [growth]
    return cells


def _race(database: Database, case: Case, repeats: int) -> dict[str, Cost]:
    """The best time and the highest memory of each process."""
    create = "CREATE TABLE t%s (id int, total numeric(12,2), note varchar(32))"
    database.psql(_loop(case.tables, f"EXECUTE format('{create}', i)"))
    database.sql(PUBLICATION)
    ours, peer = database.create_slot(), database.create_slot("pgoutput")
    values = "SELECT g, g / 100.0, md5(g::text) FROM generate_series($1 + 1, $1 + $2) g"
    insert = f"format('INSERT INTO t%s {values}', i % {case.tables})"
    using = f"USING i * {case.rows_each}, {case.rows_each}"
    database.psql(_loop(case.transactions, f"EXECUTE {insert} {using}"))
    changes = case.transactions * case.rows_each
    rounds = [_round(ours, peer, changes) for _ in range(repeats)]
    return {
        label: Cost(min(r[label].seconds for r in rounds), max(r[label].megabytes for r in rounds))
        for label in rounds[0]
    }


def _loop(count: int, statement: str) -> str:
    return f"DO $$ BEGIN FOR i IN 0..{count - 1} LOOP {statement}; COMMIT; END LOOP; END $$"


def _round(ours: Slot, peer: Slot, changes: int) -> dict[str, Cost]:
    database = ours.database
    with scratch_folder() as folder:
        stream, messages, log = folder / "stream", folder / "messages", folder / "log"
        costs = {
            "WAL sender, pg_changelog": _sender(ours, stream, ()),
            "WAL sender, pgoutput": _sender(peer, messages, PGOUTPUT_OPTIONS),
        }
        with copy_of(ours) as copy:
            capture = capture_command(copy, log, "--once", "--no-snapshot")
            costs["changelog capture --once"], _ = _command(database, capture)
        cat = [str(CHANGELOG), "cat", "--format", "jsonl", str(log)]
        costs["changelog cat --format jsonl"], printed = _command(database, cat)
        check_changelog(stream, changes)
        check_pgoutput(database, messages, changes)
        check_equal("the lines of cat", printed, changes)
    return costs


def _sender(slot: Slot, file: Path, options: tuple[str, ...]) -> Cost:
    admin, end = slot.database.server.admin, slot.database.lsn()
    senders = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walsender'"
    found: list[tuple[int, ...]] = []
    peak = 0
    with ThreadPoolExecutor() as pool:
        seconds = pool.submit(receive, slot, file, options, end)
        while not seconds.done():
            found = found or admin.sql(senders + " AND query LIKE 'START_REPLICATION%'")
            peak = max([peak, *(_private_kilobytes(pid) for (pid,) in found)])
            time.sleep(SAMPLE_SECONDS)
    return Cost(seconds.result(), peak / 1024)


def _private_kilobytes(pid: int) -> int:
    with suppress(FileNotFoundError, ProcessLookupError):
        if match := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(match[1])
    return 0


def _command(database: Database, argv: list[str]) -> tuple[Cost, int]:
    """Also returns the number of lines printed."""
    with scratch_folder() as folder:
        peak, output = folder / "peak", folder / "output"
        redirected = ["sh", "-c", 'exec "$@" >"$0"', output]
        started = time.perf_counter()
        # Through GNU time, because the peak of a child of ours would start at our own size.
        run(*redirected, "/usr/bin/time", "-f", "%M", "-o", peak, *argv, env=database.env)
        seconds = time.perf_counter() - started
        return Cost(seconds, int(peak.read_text()) / 1024), output.read_bytes().count(b"\n")
