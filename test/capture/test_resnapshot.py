"""Reloading and adding tables."""

import signal

import pytest

from capture.harness import numbered_table


@pytest.mark.parametrize("running", [True, False])
def test_reloads_one_table(db, capture, running):
    numbered_table(db, "a", 5)
    numbered_table(db, "b", 5)
    capture.once()
    process = capture.follow() if running else None
    db.sql("DELETE FROM a WHERE id = 1; DELETE FROM b WHERE id = 2")
    capture.resnapshot("B")
    assert [table for table, _ in capture.reloads()] == ["a", "b", "b"]
    capture.assert_matches("a", "b")
    assert capture.work_files() == []
    if process:
        db.sql("DELETE FROM a WHERE id = 3")
        capture.catch_up(process)
        capture.assert_matches("a", "b")


def test_adds_a_table_and_the_same_command_still_resumes(db, capture):
    for name in ("a", "b", "c"):
        numbered_table(db, name, 5)
    capture.flags += ["-o", "tables=a"]
    capture.once()
    capture.resnapshot("public.b")
    db.sql("DELETE FROM b WHERE id = 1; DELETE FROM c")
    capture.once()
    capture.assert_matches("a", "b")


def test_adds_a_table_that_joined_a_publication(db, capture):
    numbered_table(db, "a", 5)
    numbered_table(db, "b", 5)
    db.sql("CREATE PUBLICATION p FOR TABLE a")
    capture.follow("-o", "publications=p")
    assert "add it to one of them first" in capture.resnapshot("b", status=1)
    db.sql("ALTER PUBLICATION p ADD TABLE b")
    capture.resnapshot("b")
    capture.assert_matches("a", "b")


def test_a_large_transaction_after_the_snapshot_is_repeated_in_the_reload(db, capture):
    numbered_table(db, "t", 5)
    capture.flags += ["-o", "max-frame-size=1kB"]
    capture.once()
    capture.resnapshot("t", "--no-wait")
    process = capture.paused_after(1)
    db.sql("INSERT INTO t SELECT i, md5(i::text) FROM generate_series(6, 2000) AS i")
    process.send(signal.SIGCONT)
    process.until(lambda: not capture.work_files(), "the reload ends")
    ops = [change["op"] for change in capture.assert_matches("t")[6:]]
    assert ops == ["insert"] * 1995 + ["truncate"] + ["snapshot"] * 2000


def test_a_request_survives_a_kill(db, capture):
    numbered_table(db, "a", 5)
    numbered_table(db, "b", 5)
    capture.once()
    capture.resnapshot("a", "b", "--no-wait")
    capture.paused_after(1).kill()
    capture.once()
    capture.once()
    assert [table for table, _ in capture.reloads()] == ["a", "b", "a", "b"]


def test_open_transactions_do_not_hold_up_a_reload(db, capture):
    numbered_table(db, "t", 1)
    process = capture.follow()
    elsewhere = db.server.admin.connect().cursor()
    elsewhere.execute("BEGIN; SELECT pg_current_xact_id()")
    writer = db.connect().cursor()
    writer.execute("BEGIN; INSERT INTO t VALUES (2)")
    capture.resnapshot("t")
    assert len(capture.reloads()) == 2
    writer.execute("COMMIT")
    elsewhere.execute("COMMIT")
    capture.catch_up(process)
    capture.assert_matches("t")


def test_a_request_that_fails_does_not_stop_capture(db, capture, role):
    numbered_table(db, "a", 5)
    numbered_table(db, "secret", 5)
    db.sql(f"CREATE EXTENSION pg_changelog; GRANT SELECT ON a TO {role}")
    process = capture.follow("-U", role, "-o", "tables=a")
    assert "permission denied for table public.secret" in capture.resnapshot("secret", status=1)
    db.sql("DELETE FROM secret; DELETE FROM a WHERE id = 1")
    capture.catch_up(process)
    capture.assert_matches("a")


def test_what_cannot_be_reloaded(db, create_database, capture):
    db.sql("CREATE TABLE t (); CREATE UNLOGGED TABLE u ()")
    assert str(capture.log) in capture.resnapshot("t", status=1)
    capture.once()
    assert "missing" in capture.resnapshot("t", "missing", status=1)
    assert "no rows of public.u" in capture.resnapshot("u", status=1)
    assert "fed by slot" in capture.resnapshot("t", "--slot", "other", status=1)
    assert "is of database" in capture.resnapshot("t", "-d", create_database().name, status=1)
    capture.once()
    assert len(capture.reloads()) == 1
