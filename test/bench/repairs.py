"""What watching the catalogs costs the server, and what a reload costs the other tables."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pg_changelog import Reader, log_state

from bench.consumers import PGOUTPUT, PGOUTPUT_OPTIONS, PUBLICATION, capture_command, following
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import scaled
from support.database import Database
from support.programs import CHANGELOG, run, wait_until
from support.slot import Slot

TABLES = 10_000
IDLE_SECONDS = 60
RELOADED_ROWS = 10_000_000
RATE = 200
CALM_SECONDS = 15

MANY_TABLES = """
DO $$ BEGIN FOR n IN 1..%s LOOP
    EXECUTE format('CREATE TABLE t%%s (id int PRIMARY KEY, a int, b int8, c date, d numeric)', n);
    IF n %% 200 = 0 THEN COMMIT; END IF;
END LOOP; END $$"""
BUSY_TABLE = """
CREATE TABLE other (at timestamptz DEFAULT now());
CREATE TABLE busy AS SELECT id, 0 AS n, md5(id::text) AS note FROM generate_series(1, %s) id;
ALTER TABLE busy ADD PRIMARY KEY (id)"""
WRITES = """\\set id random(1, %s)
BEGIN; UPDATE busy SET n = n + 1 WHERE id = :id; INSERT INTO other DEFAULT VALUES; COMMIT;
"""


def measure_watching(settings: Settings) -> Report:
    tables, seconds = scaled(TABLES, settings.scale), scaled(IDLE_SECONDS, settings.scale)
    with scratch_server() as server, scratch_folder() as folder:
        database = server.create_database()
        database.sql(MANY_TABLES, tables)
        database.sql(PUBLICATION)
        database.sql("VACUUM ANALYZE")
        log = folder / "log"
        with _following_new_log(database, log):
            ours = _share_of_a_core(database, seconds)
            delays = [_seconds_to_notice(database, log, n) for n in range(settings.repeats)]
        slot = database.create_slot("pgoutput")
        command = slot.recvlogical_command(folder / "changes", *PGOUTPUT_OPTIONS, end=None)
        with following(slot, [*command, "--status-interval=1"]):
            theirs = _share_of_a_core(database, seconds)
    header = [f"{tables:,} quiet tables", "Per cent of a core", "Seconds until an ALTER shows"]
    rows = [
        ["changelog capture", f"{100 * ours:.2f}", f"{max(delays):.1f}"],
        [PGOUTPUT, f"{100 * theirs:.2f}", "never"],
    ]
    figures = {"capture": ours, "pgoutput": theirs, "delays": delays}
    return Report(figures, markdown_table(header, rows, labels=1))


@contextmanager
def _following_new_log(database: Database, log: Path, *flags: str) -> Iterator[Slot]:
    slot = Slot(database, "bench")
    run(*capture_command(slot, log, "--once", *flags), env=database.env)
    with following(slot, capture_command(slot, log)):
        yield slot


def _share_of_a_core(database: Database, seconds: float) -> float:
    """The processor time of the whole server, with that of the processes that end meanwhile."""

    def fields(pid: object) -> list[str]:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()

    postmaster = fields(database.value("SELECT pg_backend_pid()"))[1]

    def ticks() -> int:
        children = [pid for (pid,) in database.sql("SELECT pid FROM pg_stat_activity")]
        return sum(int(each) for pid in (postmaster, *children) for each in fields(pid)[11:15])

    time.sleep(seconds / 6)  # Capture's first look reads everything.
    before = ticks()
    time.sleep(seconds)
    return (ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds


def _seconds_to_notice(database: Database, log: Path, number: int) -> float:
    with Reader(log, after=log_state(log).last_lsn, follow=True) as reader:
        database.sql(f"ALTER TABLE t1 ADD added{number} int")
        started = time.monotonic()
        wait_until(lambda: reader.wait(1) and any(c.op == "ddl" for c in reader), "the change")
        return time.monotonic() - started


def measure_reload(settings: Settings) -> Report:
    rows = scaled(RELOADED_ROWS, settings.scale)
    with scratch_server() as server, scratch_folder() as folder:
        database = server.create_database()
        database.sql(BUSY_TABLE, rows)
        database.sql("VACUUM ANALYZE")
        log, script = folder / "log", folder / "writes.sql"
        script.write_text(WRITES % rows)
        where = ["-d", database.name, "--log", log]
        with _following_new_log(database, log, "--no-snapshot") as slot:
            with _writing(database, script):
                calm = _observe(slot, log, lambda: time.sleep(CALM_SECONDS * settings.scale))
                busy = _observe(
                    slot,
                    log,
                    lambda: run(CHANGELOG, "resnapshot", *where, "busy", env=database.env),
                )
            run(CHANGELOG, "verify", *where, "busy", env=database.env)
    figures = {"No reload": calm, f"A reload of {rows:,} rows": busy}
    lines = [[label, *(f"{n:.2f}" for n in each.values())] for label, each in figures.items()]
    return Report(figures, markdown_table(["Seconds", *calm], lines, labels=1))


@contextmanager
def _writing(database: Database, script: Path) -> Iterator[None]:
    command = [database.server.bin / "pgbench", "-n", f"-R{RATE}", "-T86400", "-f", script]
    with subprocess.Popen(
        [*map(str, command)], env=database.env, stdout=subprocess.DEVNULL
    ) as load:
        try:
            yield
        finally:
            load.terminate()


def _observe(slot: Slot, log: Path, work: Callable[[], object]) -> dict[str, float]:
    """Follows the table `other`, up to its first change after the work, and the slot."""
    delays: list[float] = []
    with (
        Reader(log, after=log_state(log).last_lsn, follow=True, tables="other") as reader,
        ThreadPoolExecutor() as pool,
    ):
        started, latest = time.time(), 0.0
        task = pool.submit(lambda: (work(), time.time())[1])
        standstill = pool.submit(_longest_standstill, slot, task.done)
        while not task.done() or latest < task.result():
            reader.wait(1)
            for change in reader:
                latest = change.time.timestamp() if change.time else latest
                delays.append(time.time() - latest)
    return {
        "Lasts": task.result() - started,
        "Median delay": statistics.median(delays),
        "Longest delay": max(delays),
        "The slot's longest standstill": standstill.result(),
    }


def _longest_standstill(slot: Slot, is_over: Callable[[], bool]) -> float:
    first_seen: dict[str, float] = {}
    longest = 0.0
    while not is_over():
        now = time.monotonic()
        longest = max(longest, now - first_seen.setdefault(slot.confirmed_lsn(), now))
        time.sleep(0.05)
    return longest
