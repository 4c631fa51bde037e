"""The bulk workload from PostgreSQL to a Delta history, and its table into a snapshot."""

import statistics
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable

from bench.checks import check_changelog, check_equal
from bench.consumers import capture, capture_command, copy_of, copy_out, timed
from bench.section import Report, Settings, markdown_table, scratch_folder
from bench.workload import Recording
from support.slot import Slot

LAKE_CONFIG = """
log = "./log"
storage = "./lake"
[change_history]
enabled = true
target_catalog = "main"
target_schema = "cdc"
"""
TOTALS = """SELECT count(*), sum(id), sum(total), sum(length(email)), count(attributes),
    max(ship_by) FROM orders"""


def measure(settings: Settings) -> Report:
    recording = settings.recordings["bulk"]
    rounds = [(*_ours(recording), _peer(recording)) for _ in range(settings.repeats)]
    captured, synced, peer = map(statistics.median, zip(*rounds, strict=True))
    seconds = {
        "changelog capture, then changelog-lake sync": captured + synced,
        "wal2json, orjson and delta-rs": peer,
    }
    note = (
        f"Of our time, capture takes {captured:.2f} s and sync {synced:.2f} s. "
        "Both sides include starting Python."
    )
    return _report(recording.changes, seconds, note, {"capture": captured, "sync": synced})


def _ours(recording: Recording) -> tuple[float, float]:
    with scratch_folder() as folder:
        config = folder / "lake.toml"
        config.write_text(LAKE_CONFIG)
        captured = capture(recording.slots["pg_changelog"], folder / "log")
        synced = timed(Path(sys.executable).with_name("changelog-lake"), "sync", config, "--once")
        _check_delta(recording, folder / "lake" / "main" / "cdc" / "orders_changes")
    return captured, synced


def _peer(recording: Recording) -> float:
    with scratch_folder() as folder, copy_of(recording.slots["wal2json"]) as slot:
        program = [sys.executable, "-m", "bench.wal2json_to_delta"]
        seconds = timed(*program, slot.name, folder, env=recording.database.env)
        _check_delta(recording, folder)
    return seconds


def _check_delta(recording: Recording, path: Path) -> None:
    with duckdb.connect() as connection:
        connection.register("orders", pa.table(DeltaTable(path).scan()))
        found = connection.sql(TOTALS).fetchall()
    check_equal("the totals of the Delta table", found, recording.database.sql(TOTALS))


def measure_snapshot(settings: Settings) -> Report:
    database = settings.recordings["bulk"].database
    # This also sets the hint bits, which the first contender would otherwise pay for.
    rows = database.value("SELECT count(*) FROM orders")
    slot = Slot(database, "snapshot")
    ours, peer = [], []
    for _ in range(settings.repeats):
        with scratch_folder() as folder:
            ours.append(timed(*capture_command(slot, folder / "log", "--once"), env=database.env))
            slot.drop()
            check_changelog(folder / "log", rows)
            taken, copied = copy_out(database, "orders", folder / "copy")
            check_equal("the rows of COPY", copied, rows)
            peer.append(taken)
    seconds = {
        "changelog capture --once, a new log": statistics.median(ours),
        "COPY TO, binary": statistics.median(peer),
    }
    note = "Each uses one connection. Capture also creates a slot, and syncs its files."
    return _report(rows, seconds, note, {})


def _report(rows: int, seconds: dict[str, float], note: str, steps: dict[str, float]) -> Report:
    """The last of `seconds` is the peer's."""
    *_, peer = seconds.values()
    lines = [
        [label, f"{each:.2f}", f"{rows / each:,.0f}", f"{peer / each:.2f}"]
        for label, each in seconds.items()
    ]
    header = [f"{rows:,} rows of bulk", "Seconds", "Rows a second", "Times faster"]
    text = f"{markdown_table(header, lines, labels=1)}\n\n{note}"
    return Report({"rows": rows, "seconds": seconds | steps}, text)
