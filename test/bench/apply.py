"""Capture and apply against a built-in subscription on the same WAL; latency; and memory."""

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

from bench.consumers import PUBLICATION, capture_command, timed
from bench.section import (
    Report,
    Settings,
    markdown_table,
    scratch_folder,
    scratch_server,
    with_spread,
)
from bench.workload import WORKLOADS, Workload, scaled
from support.database import Database
from support.programs import CHANGELOG, run, wait_until
from support.server import Server
from support.slot import Slot

RATE, SECONDS, INTERVAL = 500, 10, "100ms"
BACKLOGS = ((1, 1_000_000), (1, 10_000_000), (100_000, 1_000_000), (1_000_000, 10_000_000))
"""Transactions, and the rows that they insert in all."""
NOTE = f"""The source and both targets are databases of one server.
The subscription has `binary = true`, and its time counts from the start of its worker. Latency is
at {RATE} transactions a second with `--batch-interval {INTERVAL}`, from a row's insert until a
reader sees it."""


def measure(settings: Settings) -> Report:
    races = {
        name: [_race(WORKLOADS[name], settings.scale) for _ in range(settings.repeats)]
        for name in settings.workloads
    }
    delays = _latency(settings.scale)
    backlogs = [[scaled(number, settings.scale) for number in each] for each in BACKLOGS]
    memory = [(count, rows, _memory(count, rows)) for count, rows in backlogs]
    race_rows = [
        [
            name,
            *(f"{statistics.median(seconds):.2f}" for seconds in zip(*runs, strict=True)),
            with_spread([theirs / (captured + applied) for captured, applied, theirs in runs]),
        ]
        for name, runs in races.items()
    ]
    tables = [
        markdown_table(
            ["Workload", "Capture, s", "Apply, s", "Subscription, s", "Times faster"], race_rows, 1
        ),
        markdown_table(
            ["Latency", "Median, ms", "99th percentile, ms", "Longest, ms"],
            [["capture and apply", *(f"{1000 * delay:.0f}" for delay in delays)]],
            labels=1,
        ),
        markdown_table(
            ["Transactions in the backlog", "Rows in all", "Memory of apply, MB"],
            [[f"{count:,}", f"{rows:,}", f"{megabytes:.0f}"] for count, rows, megabytes in memory],
            labels=1,
        ),
    ]
    figures = {"races": races, "latency": delays, "memory": memory}
    return Report(figures, "\n\n".join([*tables, NOTE]))


def _apply_command(log: Path, target: Database, *flags: str) -> list[object]:
    return [CHANGELOG, "apply", "--log", log, "-d", target.name, *flags]


def _subscribe(server: Server, source: Database) -> Database:
    source.close()
    server.admin.sql(f"CREATE DATABASE subscribed TEMPLATE {source.name}")
    source.sql(PUBLICATION)
    slot = source.create_slot("pgoutput")
    target = server.database("subscribed")
    target.sql(
        f"CREATE SUBSCRIPTION peer CONNECTION '{source.dsn}' PUBLICATION bench WITH (binary, "
        f"enabled = false, create_slot = false, copy_data = false, slot_name = '{slot.name}')"
    )
    return target


def _time_subscription(target: Database) -> float:
    target.sql("ALTER SUBSCRIPTION peer ENABLE")
    while not target.sql("SELECT 1 FROM pg_stat_subscription WHERE pid IS NOT NULL"):
        time.sleep(0.005)
    started = time.perf_counter()
    while not target.sql("SELECT 1 FROM finished"):
        if time.perf_counter() - started > 600:
            raise RuntimeError("the subscription has not finished")
        time.sleep(0.05)
    return time.perf_counter() - started


def _race(workload: Workload, scale: float) -> tuple[float, float, float]:
    print(f"{workload.name}: applying", file=sys.stderr)
    with scratch_server() as server, scratch_folder() as folder:
        source, target, log = server.create_database(), server.create_database(), folder / "log"
        workload.set_up(source)
        source.sql("CREATE TABLE finished ()")
        subscribed = _subscribe(server, source)
        capture = capture_command(Slot(source, "ours"), log, "--once")
        apply = _apply_command(log, target, "--once")
        for command in capture, apply:
            run(*command, env=source.env)
        for each in target, subscribed:
            each.sql("VACUUM ANALYZE")
        # The slots must not have to read what the copying has written.
        for _ in range(2):
            source.sql("CHECKPOINT")
            source.sql(
                "SELECT pg_replication_slot_advance(slot_name, %s) FROM pg_replication_slots "
                "WHERE plugin = 'pgoutput'",
                source.lsn(),
            )
            run(*capture, env=source.env)
        workload.run(source, scale)
        source.sql("INSERT INTO finished DEFAULT VALUES")
        source.sql("CHECKPOINT")
        # The server does not sync, so each side would otherwise wait for the other's writes.
        os.sync()
        ours = timed(*capture, env=source.env), timed(*apply, env=source.env)
        os.sync()
        theirs = _time_subscription(subscribed)
        subscribed.sql("ALTER SUBSCRIPTION peer DISABLE")
        run(CHANGELOG, "verify", "--log", log, "--target", target.name, env=source.env)
        return *ours, theirs


def _write_steadily(source: Database, count: int) -> None:
    cursor, started = source.connect().cursor(), time.perf_counter()
    for number in range(count):
        time.sleep(max(0, started + number / RATE - time.perf_counter()))
        cursor.execute("INSERT INTO beat VALUES (%s, clock_timestamp())", (number,))


def _latency(scale: float) -> tuple[float, float, float]:
    count = scaled(RATE * SECONDS, scale)
    seen = "SELECT extract(epoch FROM clock_timestamp() - at)::float8 FROM beat WHERE id >= %s"
    with scratch_server() as server, scratch_folder() as folder:
        source, target, log = server.create_database(), server.create_database(), folder / "log"
        source.sql("CREATE TABLE beat (id int PRIMARY KEY, at timestamptz)")
        capture = capture_command(Slot(source, "ours"), log)
        run(*capture, "--once", env=source.env)
        processes = [
            subprocess.Popen(list(map(str, argv)), env=source.env, stderr=subprocess.DEVNULL)
            for argv in (capture, _apply_command(log, target, "--batch-interval", INTERVAL))
        ]
        try:
            wait_until(lambda: target.value("SELECT to_regclass('beat')::text"), "the table")
            writer = threading.Thread(target=_write_steadily, args=(source, count))
            writer.start()
            delays: list[float] = []
            while len(delays) < count and all(each.poll() is None for each in processes):
                delays += [delay for (delay,) in target.sql(seen, len(delays))]
                time.sleep(0.005)
            writer.join()
        finally:
            for each in processes:
                each.send_signal(signal.SIGTERM)
                each.wait()
    if len(delays) != count:
        raise RuntimeError("the target lacks rows")
    return statistics.median(delays), sorted(delays)[count * 99 // 100], max(delays)


def _memory(transactions: int, rows: int) -> float:
    each = rows // transactions
    with scratch_server() as server, scratch_folder() as folder:
        source, target, log = server.create_database(), server.create_database(), folder / "log"
        source.sql("CREATE TABLE t (id int PRIMARY KEY, n int)")
        capture = capture_command(Slot(source, "ours"), log, "--once")
        run(*capture, env=source.env)
        source.sql("SET synchronous_commit = off")
        source.sql(f"""DO $$ BEGIN FOR i IN 0 .. {transactions - 1} LOOP
            INSERT INTO t SELECT i * {each} + g, g FROM generate_series(1, {each}) AS g;
            COMMIT;
        END LOOP; END $$""")
        source.sql("CHECKPOINT")
        run(*capture, env=source.env)
        apply = _apply_command(log, target, "--once")
        run("time", "-f", "%M", "-o", folder / "peak", *apply, env=source.env)
        if target.value("SELECT count(*) FROM t") != transactions * each:
            raise RuntimeError("the target lacks rows")
        return int((folder / "peak").read_text()) / 1000
