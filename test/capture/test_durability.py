"""Nothing is lost or repeated, whatever fails."""

import random
import shutil
import subprocess
import time

from capture.harness import complete_up_to, numbered_table, peak_memory
from support.programs import CHANGELOG, read_changes, run
from support.slot import lsn_number

SEED = 4
KILLS = 110
PGBENCH_TABLES = [f"pgbench_{name}" for name in ("accounts", "branches", "history", "tellers")]


class Load:
    """pgbench, which is started again whenever a crash has ended it."""

    def __init__(self, db):
        self.db = db
        self.child = None

    def ensure(self):
        if self.child is None or self.child.poll() is not None:
            flags = ["-n", "-c", "2", "-R", "200", "-T", "3600", f"--random-seed={SEED}"]
            self.child = subprocess.Popen(
                [self.db.server.bin / "pgbench", *flags],
                env=self.db.env,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def stop(self):
        self.child.kill()
        self.child.wait()


def kill_at_random(capture, load, chance):
    """Half of the kills fall while it starts, and half while it streams or reloads."""
    for kill in range(KILLS):
        load.ensure()
        if kill % 8 == 7:
            capture.resnapshot("quiet", "--no-wait")
        if kill % 25 == 24:
            capture.resnapshot(chance.choice(PGBENCH_TABLES[1:]), "--no-wait")
        gear = ["--catch-up-window", chance.choice(["0", "1MB"])]
        process = capture.follow(*gear) if kill % 2 else capture.start(*gear)
        time.sleep(chance.uniform(0, 0.12))
        if kill % 22 == 11:
            capture.db.server.crash()
            load.stop()
            load.ensure()
            capture.catch_up(process)
        process.kill()
        if kill % 10 == 0:
            # A backlog for the second gear, and a point from which it need not reread much.
            capture.db.sql(
                "CHECKPOINT; SELECT pg_logical_emit_message(true, 'x', repeat('x', 40000))"
            )


def test_kills_and_crashes_under_load(start_server, new_capture):
    db = start_server().create_database()
    run(db.server.bin / "pgbench", "-i", "-q", env=db.env)
    numbered_table(db, "quiet", 2000)
    capture = new_capture(db, "--jobs", "2", "--segment-size", "64kB")
    load = Load(db)
    try:
        load.ensure()
        for _ in range(2):
            paused = capture.paused_after(1)
            end = db.value("SELECT count(*) FROM pgbench_history") + 10
            paused.until(
                lambda end=end: db.value("SELECT count(*) FROM pgbench_history") >= end,
                "pgbench has written during the snapshot",
            )
            paused.kill()
        kill_at_random(capture, load, random.Random(SEED))
    finally:
        load.stop()
    # This waits for a commit that pgbench had already sent.
    db.sql("BEGIN; LOCK pgbench_accounts; COMMIT")
    capture.once()

    assert any("catching up" in process.said() for process in capture.processes)
    changes = [c for c in capture.assert_matches(*PGBENCH_TABLES, "quiet") if "table" in c]
    assert len({c["lsn"] for c in changes if c["op"] == "truncate"}) >= 3 + KILLS // 25
    # Reloads would hide a lost transaction, so count them too: each has one row of history.
    first = next(c["lsn"] for c in changes if c["table"] == "pgbench_history" and "reason" in c)
    history = [c for c in changes if c["table"] == "pgbench_history" and "after" in c]
    kept = [
        c
        for c in history
        if c["lsn"] == first or (c["op"] == "insert" and lsn_number(c["lsn"]) > lsn_number(first))
    ]
    assert len(kept) == db.value("SELECT count(*) FROM pgbench_history")


def test_no_confirmation_precedes_its_fsync(db, capture, tmp_path):
    """Cuts the power at each confirmation: what had been synced by then must hold all up to it."""
    events, survivor = tmp_path / "events", tmp_path / "survivor"
    events.mkdir()
    numbered_table(db, "t", 10)
    capture.flags += ["--segment-size", "64kB"]
    capture.once()
    shutil.copytree(capture.log, survivor)
    inserts = [f"INSERT INTO t VALUES ({id}, repeat(md5('{id}'), 2));" for id in range(11, 2011)]
    # Short transactions end a window with a stream's confirmation, and a long one with an advance.
    db.psql("\n".join([*inserts[:500], "BEGIN;", *inserts[500:1000], "COMMIT;"]))
    process = capture.start("--catch-up-window", "100kB", folder=events)
    for start in range(1000, 2000, 100):
        db.psql("\n".join(inserts[start : start + 100]))
        capture.catch_up(process)
    process.stop()

    positions = [lsn_number(change["lsn"]) for change in capture.changes()]
    confirmed, syncs = [], 0
    for event in sorted(events.iterdir()):
        _, kind, detail = event.name.split(".", 2)
        if kind == "synced":
            syncs += 1
            shutil.copy(event, survivor / detail)
        elif int(detail) not in confirmed:
            confirmed.append(int(detail))
            assert complete_up_to(survivor) >= confirmed[-1]
            assert len(read_changes(survivor)) >= sum(lsn <= confirmed[-1] for lsn in positions)
    assert len(list(events.glob("*.advanced.*"))) >= 1
    assert len(confirmed) >= 10
    assert confirmed[-1] >= positions[-1]
    assert syncs < len(inserts)


def test_a_full_disk(db, capture):
    numbered_table(db, "a", 2000)
    numbered_table(db, "b", 2000)
    # First no copy fits, then each copy does but not the log, and then not the stream.
    assert ".copy1" in capture.once_with_little_room(30_000)
    assert ".frames" in capture.once_with_little_room(100_000)
    assert capture.changes() == []
    capture.once()
    for id in range(1, 2000, 100):
        db.sql(f"UPDATE a SET note = md5(note) WHERE id BETWEEN {id} AND {id + 99}")
    size = sum(path.stat().st_size for path in capture.log.glob("*.frames"))
    for room in (1, 20_000, 40_000):
        assert "hint: " in capture.once_with_little_room(size + room)
        assert lsn_number(capture.slot.confirmed_lsn()) <= complete_up_to(capture.log)
    capture.once()
    assert len(capture.changes()) == 2 + 3 * 2000
    capture.assert_matches("a", "b")


def test_memory_through_five_million_rows(db, capture):
    rows, limit = 5_000_000, 64 * 1024 * 1024
    db.sql("CREATE TABLE t (id int)")
    # Random values, without compression, so that holding them would show.
    capture.flags += ["-o", "compression=none", "--jobs", "2"]
    process = capture.follow()
    db.sql(f"INSERT INTO t SELECT hashint4(i) FROM (SELECT generate_series(1, {rows})) AS s (i)")
    capture.catch_up(process)
    argv = [CHANGELOG, "cat", capture.log, "--follow", "--format", "csv"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as reader:
        try:
            lines = 0
            while lines < rows + 2:
                block = reader.stdout.read1(1 << 20)
                assert block
                lines += block.count(b"\n")
            reading = peak_memory(reader.pid)
        finally:
            reader.kill()
    capture.resnapshot("t")
    assert f"copied {rows} rows" in process.said()
    capturing = peak_memory(process.child.pid)
    print(f"capture {capturing} bytes, reader {reading} bytes")
    assert max(capturing, reading) < limit
