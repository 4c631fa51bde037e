"""Catching up through SQL, and when it gives way to streaming."""

import signal
from contextlib import closing

import pytest

from capture.harness import complete_up_to, numbered_table
from capture.proxy import Proxy
from support.programs import read_changes
from support.slot import lsn_number

WINDOW = 256 * 1024


@pytest.fixture
def behind(db, capture):
    numbered_table(db, "t", 1)
    capture.flags += ["--catch-up-window", WINDOW]
    capture.once()
    return capture


def write_backlog(db, first=1):
    """About ten windows. Each checkpoint is a point from which decoding can restart."""
    for batch in range(first, first + 15):
        db.sql(
            "INSERT INTO t SELECT i, md5(i::text) FROM generate_series(%s, %s) AS i",
            batch * 1000,
            batch * 1000 + 999,
        )
        db.sql("CHECKPOINT")


def advances(capture, events):
    """Catch up, and return each position that the slot was advanced to through SQL."""
    events.mkdir()
    process = capture.start("--once", folder=events)
    assert process.wait() == 0, process.said()
    return [int(event.suffix[1:]) for event in sorted(events.glob("*.advanced.*"))]


def test_windows_give_the_same_changes_as_the_stream(db, behind, new_capture, tmp_path):
    streaming = new_capture(db, "--catch-up-window", "0", "--no-snapshot")
    streaming.once()
    write_backlog(db)
    db.sql("SELECT pg_logical_emit_message(false, 'between', 'transactions')")
    db.sql("ALTER TABLE t ADD more int; UPDATE t SET more = 1")
    assert len(advances(behind, tmp_path / "windows")) >= 8
    assert advances(streaming, tmp_path / "stream") == []
    assert behind.assert_matches("t")[2:] == streaming.changes()
    assert lsn_number(behind.slot.confirmed_lsn()) == complete_up_to(behind.log)


def write_short_transactions(db, first, count):
    db.sql(f"""DO $$ BEGIN SET synchronous_commit = off; FOR i IN {first}..{first + count - 1} LOOP
        INSERT INTO t VALUES (i, md5(i::text)); COMMIT; END LOOP;
        RESET synchronous_commit; END $$""")
    db.lsn()  # Only flushed WAL counts as a backlog.


def test_short_transactions_need_no_advance(db, behind, tmp_path):
    """It would read each window once more. The slot lets go of its WAL all the same."""
    for batch in range(1, 7):
        write_short_transactions(db, batch * 1000, 1000)
        db.sql("CHECKPOINT")
    before = len(db.server.log())
    # The last window may be too small for two connections.
    assert len(advances(behind, tmp_path / "events")) <= 1
    assert db.server.log()[before:].count('decoding for slot "changelog_ahead') >= 4
    assert len(behind.assert_matches("t")) == 2 + 6000
    assert lsn_number(behind.slot.confirmed_lsn()) == complete_up_to(behind.log)
    kept = "SELECT confirmed_flush_lsn - restart_lsn FROM pg_replication_slots WHERE slot_name = %s"
    assert db.value(kept, behind.slot.name) < 2 * WINDOW


def test_the_segments_can_be_read_as_files_that_overlap(db, behind):
    write_short_transactions(db, 100, 3000)
    behind.once()
    segments = sorted(behind.log.glob("*.frames"))
    assert read_changes(*segments, *segments) == behind.changes()


def test_two_wal_senders_are_enough(start_server, new_capture):
    """Each window's second connection needs the one that the last window's has just left."""
    db = start_server({"max_wal_senders": "2"}).create_database()
    numbered_table(db, "t", 1)
    capture = new_capture(db, "--catch-up-window", WINDOW // 4)
    capture.once()
    for batch in range(1, 31):
        write_short_transactions(db, batch * 1000, 250)
        db.sql("CHECKPOINT")
    assert "one connection" not in capture.once()
    assert db.server.log().count('decoding for slot "changelog_ahead') >= 15


@pytest.mark.parametrize("open_for", [range(9), range(4, 13), range(11, 19)])
def test_a_transaction_that_spans_the_parts_of_a_window(db, behind, open_for):
    """Each batch is about a tenth of a window, so the commit falls into either part."""
    other = db.connect().cursor()
    for batch in range(22):
        if batch == open_for.start:
            other.execute("BEGIN; INSERT INTO t VALUES (2)")
        if batch == open_for.stop:
            other.execute("COMMIT")
        write_short_transactions(db, 100 + batch * 120, 120)
    before = len(db.server.log())
    assert "streaming instead" not in behind.once()
    assert db.server.log()[before:].count("began too long before") == 1
    assert len(behind.assert_matches("t")) == 2 + 1 + 22 * 120


def test_a_plugin_that_is_too_old_to_skip(db, behind):
    write_short_transactions(db, 100, 3000)
    before = len(db.server.log())
    with closing(Proxy(db.server.port)) as proxy:
        proxy.swap = (b"skip-to", b"unknown")
        said = behind.once("-d", f"dbname={db.name} port={proxy.port} sslmode=disable")
    assert "streaming instead" not in said
    assert db.server.log()[before:].count('unknown option "unknown"') == 1
    assert len(behind.assert_matches("t")) == 2 + 3000


def test_a_long_transaction_ends_the_windows(db, behind, tmp_path):
    """Each further window would read all the earlier ones again."""
    other = db.connect().cursor()
    other.execute("BEGIN; INSERT INTO t VALUES (2)")
    start = lsn_number(db.lsn())
    write_backlog(db)
    other.execute("COMMIT")
    assert lsn_number(db.lsn()) - start > 8 * WINDOW
    assert advances(behind, tmp_path / "events")[-1] - start < 5 * WINDOW
    behind.assert_matches("t")


def test_a_reload_within_a_backlog(db, behind):
    write_backlog(db)
    behind.resnapshot("t", "--no-wait")
    process = behind.paused_after(1, "--catch-up-window", "8MB")
    write_backlog(db, 100)
    process.send(signal.SIGCONT)
    process.until(lambda: not behind.work_files(), "the reload ends")
    assert "catching up" in process.said()
    ops = [change["op"] for change in behind.assert_matches("t")[2:]]
    assert ops == ["insert"] * 30000 + ["truncate"] + ["snapshot"] * 30001


@pytest.mark.parametrize("window", ["64MB", "8MB"], ids=["one part", "two parts"])
def test_it_streams_when_the_server_has_no_room_for_a_window(db, behind, window):
    write_backlog(db)
    db.sql(f"ALTER DATABASE {db.name} SET work_mem = '64kB'")
    db.sql(f"ALTER DATABASE {db.name} SET temp_file_limit = 0")
    assert "streaming instead" in behind.once("--catch-up-window", window)
    behind.assert_matches("t")


def test_large_values_are_streamed_after_a_sample(db, capture, tmp_path):
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL"
    )
    capture.once()
    start = lsn_number(db.lsn())
    db.sql("""DO $$ DECLARE v text := string_agg(md5(g::text), '') FROM generate_series(1, 4000) g;
        BEGIN FOR i IN 1..300 LOOP INSERT INTO t VALUES (i, v); COMMIT; END LOOP; END $$""")
    [sample_end] = advances(capture, tmp_path / "events")
    assert sample_end - start < 3 << 20 < 32 << 20 < complete_up_to(capture.log) - start
    capture.assert_matches("t")
