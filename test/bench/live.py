"""Under pgbench: what a live slot costs the server, and how soon a subscriber has a commit."""

import re
import select
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pg_changelog import Reader

from bench.checks import check_changelog, check_equal, check_pgoutput
from bench.consumers import PGOUTPUT, PGOUTPUT_OPTIONS, PUBLICATION, capture_command, following
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import scaled
from support.database import Database
from support.programs import PATIENCE, run

CLIENTS = 4
CHANGES_EACH = 4
FLAT_OUT_TRANSACTIONS = 12_000
STEADY_TRANSACTIONS = 10_000
STEADY_RATE = 500
POSTGRES_EPOCH = 946_684_800

CAPTURE = "changelog capture"
IN_MEMORY = "changelog capture, log in memory"
NO_SLOT = "no slot"
NOTE = f"""pgbench runs {CLIENTS} clients on the consumer's machine, and the server does not sync,
so the processors set the pace. Latency is at {STEADY_RATE} transactions a second, from the
commit's timestamp to a Python client. Capture's subscriber gets a commit once the log is synced;
pgoutput's client reads the socket and stores nothing. A log in memory stands for a disk that syncs
at once."""


class Pace(NamedTuple):
    """A consumer that falls behind costs pgbench less, so its backlog at the end is shown too."""

    rate: float
    backlog_bytes: int


def measure(settings: Settings) -> Report:
    flat_out = CLIENTS * scaled(FLAT_OUT_TRANSACTIONS // CLIENTS, settings.scale)
    steady = CLIENTS * scaled(STEADY_TRANSACTIONS // CLIENTS, settings.scale)
    contenders = {CAPTURE: _with_capture, PGOUTPUT: _with_pgoutput, NO_SLOT: _pgbench}
    with scratch_server() as server:
        database = server.create_database()
        run(server.bin / "pgbench", "--initialize", "--scale", CLIENTS, env=database.env)
        database.sql(PUBLICATION)
        _pgbench(database, flat_out)  # The first run is slower, since every page is full.
        paces: dict[str, list[Pace]] = {label: [] for label in contenders}
        for _ in range(settings.repeats):
            for label, contender in contenders.items():
                paces[label].append(contender(database, flat_out))
        latencies = {
            CAPTURE: _percentiles(_capture_latencies(database, steady, None), steady),
            IN_MEMORY: _percentiles(_capture_latencies(database, steady, "/dev/shm"), steady),
            PGOUTPUT: _percentiles(_pgoutput_latencies(database, steady), steady),
        }
    runs = {label: [pace._asdict() for pace in each] for label, each in paces.items()}
    middle = {label: statistics.median_low(each) for label, each in paces.items()}
    return Report({"runs": runs, "latency_ms": latencies}, _table(middle, latencies))


def _pgbench(database: Database, transactions: int, *flags: str) -> Pace:
    command = [database.server.bin / "pgbench", "--no-vacuum", "--protocol=prepared", *flags]
    printed = run(*command, "-c", CLIENTS, "-t", transactions // CLIENTS, env=database.env).stdout
    backlog = database.value("SELECT max(pg_current_wal_lsn() - sent_lsn) FROM pg_stat_replication")
    [done] = re.findall(r"actually processed: (\d+)", printed)
    check_equal("pgbench's transactions", int(done), transactions)
    return Pace(float(re.findall(r"tps = ([\d.]+)", printed)[0]), int(backlog or 0))


@contextmanager
def _capturing(database: Database, transactions: int, parent: str | None = None) -> Iterator[Path]:
    slot = database.create_slot()
    with scratch_folder(parent) as folder:
        log = folder / "log"
        with following(slot, capture_command(slot, log, "--no-snapshot")):
            yield log
        check_changelog(log, transactions * CHANGES_EACH)


def _with_capture(database: Database, transactions: int) -> Pace:
    with _capturing(database, transactions):
        return _pgbench(database, transactions)


def _with_pgoutput(database: Database, transactions: int) -> Pace:
    slot = database.create_slot("pgoutput")
    with scratch_folder() as folder:
        file = folder / "changes.bin"
        command = slot.recvlogical_command(file, *PGOUTPUT_OPTIONS, end=None)
        with following(slot, [*command, "--fsync-interval=0", "--status-interval=1"]):
            pace = _pgbench(database, transactions)
        check_pgoutput(database, file, transactions * CHANGES_EACH)
    return pace


@contextmanager
def _steady_load(database: Database, transactions: int) -> Iterator[None]:
    with ThreadPoolExecutor() as pool:
        load = pool.submit(_pgbench, database, transactions, f"--rate={STEADY_RATE}")
        try:
            yield
        finally:
            load.result()


def _capture_latencies(database: Database, transactions: int, parent: str | None) -> list[float]:
    latencies: list[float] = []
    with (
        _capturing(database, transactions, parent) as log,
        Reader(log, subscriber="bench", follow=True) as reader,
        _steady_load(database, transactions),
    ):
        while len(latencies) < transactions and reader.wait(PATIENCE):
            for change in reader:
                # The insert is the last change of pgbench's transaction.
                if change.op == "insert" and change.time:
                    latencies.append(time.time() - change.time.timestamp())
    return latencies


def _pgoutput_latencies(database: Database, transactions: int) -> list[float]:
    latencies: list[float] = []
    slot = database.create_slot("pgoutput")
    with slot.stream(*PGOUTPUT_OPTIONS) as cursor, _steady_load(database, transactions):
        while len(latencies) < transactions:
            message = cursor.read_message()
            if message is None:
                if not select.select([cursor], [], [], PATIENCE)[0]:
                    break
            elif message.payload.startswith(b"C"):
                committed = POSTGRES_EPOCH + int.from_bytes(message.payload[-8:], "big") / 1e6
                latencies.append(time.time() - committed)
    slot.drop()
    return latencies


def _percentiles(latencies: list[float], transactions: int) -> dict[str, float]:
    check_equal("the commits that arrived", len(latencies), transactions)
    cuts = statistics.quantiles(latencies, n=100, method="inclusive")
    return {"median": 1000 * cuts[49], "99th percentile": 1000 * cuts[98]}


def _table(paces: dict[str, Pace], latencies: dict[str, dict[str, float]]) -> str:
    header = ["Consumer", "Transactions a second", "Of pgoutput's", "Of no slot's", "MB behind"]
    rows = []
    for label, (rate, backlog) in paces.items():
        shares = [f"{rate / paces[peer].rate:.2f}" for peer in (PGOUTPUT, NO_SLOT)]
        delays = [f"{ms:.2f}" for ms in latencies.get(label, {}).values()] or ["", ""]
        rows.append([label, f"{rate:,.0f}", *shares, f"{backlog / 1e6:.1f}", *delays])
    rows.insert(1, [IN_MEMORY, *[""] * 4, *(f"{ms:.2f}" for ms in latencies[IN_MEMORY].values())])
    table = markdown_table([*header, "Median, ms", "99th percentile, ms"], rows, labels=1)
    return f"{table}\n\n{NOTE}"
