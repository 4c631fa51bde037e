"""What capture refuses, and that each way out works."""

import shutil

import pytest

from capture.harness import numbered_table
from support.programs import run


def assert_recovers_from_gap(capture, complaint):
    before = capture.changes()
    said = capture.once(status=1)
    assert complaint in said
    assert "--accept-gap" in said
    assert capture.changes() == before
    assert "reloading every table" in capture.once("--accept-gap", "--no-snapshot")
    capture.db.sql("INSERT INTO t VALUES (100)")
    capture.once("--accept-gap")
    assert len(capture.reloads()) == 2
    capture.assert_matches("t")


def test_a_second_writer(db, capture):
    process = capture.follow()
    assert "writer" in capture.once(status=1)
    capture.catch_up(process)


def test_a_slot_that_another_log_uses(db, capture, new_capture):
    capture.follow()
    assert "is in use" in new_capture(db).once("--slot", capture.slot.name, status=1)


def test_another_slot(db, capture):
    capture.once()
    assert f"--slot {capture.slot.name}" in capture.once("--slot", "mistyped", status=1)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"plugin": "pgoutput"}, "not a pg_changelog slot"), ({"two_phase": True}, "two-phase")],
)
def test_a_slot_of_another_kind(db, capture, settings, complaint):
    db.create_slot(name=capture.slot.name, **settings)
    assert complaint in capture.once(status=1)


def test_another_database(db, create_database, capture):
    capture.once()
    said = capture.once("-d", create_database().name, "--accept-gap", status=1)
    assert f'is of database "{db.name}"' in said


def test_another_cluster(capture, start_server):
    capture.once()
    assert "another cluster" in capture.once("-d", start_server().admin.dsn, status=1)


def test_a_slot_that_has_moved(db, capture):
    numbered_table(db, "t", 3)
    capture.once()
    db.sql("DELETE FROM t WHERE id = 1")
    capture.slot.wait_until_free()
    capture.slot.get()
    assert_recovers_from_gap(capture, "past the end of the log")


def test_a_slot_that_is_gone(db, capture):
    numbered_table(db, "t", 3)
    capture.once()
    db.sql("DELETE FROM t WHERE id = 1")
    capture.slot.drop()
    assert_recovers_from_gap(capture, "does not exist")


def test_a_log_restored_from_a_backup(db, capture):
    numbered_table(db, "t", 3)
    capture.once()
    shutil.copytree(capture.log, capture.folder / "backup")
    db.sql("DELETE FROM t WHERE id = 1")
    capture.once()
    capture.log = capture.folder / "backup"
    assert_recovers_from_gap(capture, "past the end of the log")


def test_an_invalidated_slot(start_server, new_capture):
    db = start_server({"max_slot_wal_keep_size": "16MB"}).create_database()
    numbered_table(db, "t", 3)
    capture = new_capture(db)
    capture.once()
    for number in (1, 2, 3):
        db.sql(f"DELETE FROM t WHERE id = {number}; SELECT pg_switch_wal()")
    db.sql("CHECKPOINT")
    assert_recovers_from_gap(capture, "invalidated")


def test_timelines(start_server, new_capture):
    primary = start_server()
    db = primary.create_database()
    numbered_table(db, "t", 3)
    behind, ahead = new_capture(db), new_capture(db)
    behind.once()
    standby = start_server(standby_of=primary)
    standby.catch_up(primary)
    standby.promote()
    db.sql("DELETE FROM t WHERE id = 1; SELECT pg_switch_wal()")
    ahead.once()

    behind.db = ahead.db = standby.database(db.name)
    for number in range(3):
        ahead.db.sql(f"INSERT INTO t VALUES (10 + {number}); SELECT pg_switch_wal()")
    said = ahead.once("--accept-gap", status=1)
    assert "left that timeline" in said
    assert "--new-source" in said
    assert_recovers_from_gap(behind, "does not exist")
    behind.db = db
    assert "not in the history" in behind.once("--accept-gap", status=1)


def test_a_server_restored_from_a_backup(start_server, new_capture):
    server = start_server()
    db = server.create_database()
    capture = new_capture(db)
    capture.once()
    server.stop()
    data, backup = server.folder / "data", server.folder / "backup"
    run("cp", "-a", data, backup)
    server.start()
    numbered_table(db, "t", 1000)
    capture.once()
    server.stop()
    shutil.rmtree(data)
    backup.rename(data)
    server.start()
    assert "the server's WAL ends at" in capture.once("--accept-gap", status=1)
