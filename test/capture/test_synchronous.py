"""Capture never holds up commits when synchronous_standby_names matches it."""

import signal

import pytest

from capture.harness import numbered_table
from support.programs import CHANGELOG, run, wait_until


@pytest.fixture
def db(start_server):
    """Its own connection commits without waiting."""
    database = start_server().create_database()
    database.sql("SET synchronous_commit = local")
    numbered_table(database, "t", 10)
    database.sql("CREATE TABLE other (id int)")
    return database


def name_standbys(db, names):
    db.sql("ALTER SYSTEM SET synchronous_standby_names = %s", names)
    db.sql("SELECT pg_reload_conf()")
    wait_until(lambda: db.value("SHOW synchronous_standby_names") == names, "the reload")


def follow_as_standby(db, capture, names="*"):
    process = capture.follow()
    name_standbys(db, names)
    chosen = "SELECT 1 FROM pg_stat_replication WHERE sync_state IN ('sync', 'quorum')"
    process.until(lambda: db.sql(chosen), "it is a synchronous standby")
    return process


def test_a_filtered_commit_is_confirmed_like_any_other(db, new_capture):
    """Capture reports at least once a second, and each report would release only one commit."""
    follow_as_standby(db, new_capture(db, "-o", "tables=t"))
    db.sql("CREATE TABLE stamps (at timestamptz DEFAULT clock_timestamp())")
    db.psql("INSERT INTO stamps DEFAULT VALUES;" * 20)
    assert db.value("SELECT count(DISTINCT date_trunc('second', at)) FROM stamps") < 15


@pytest.mark.parametrize("names", ["*", "ANY 1 (changelog, absent)"])
def test_commits_go_on_during_a_reload(db, capture, names):
    process = follow_as_standby(db, capture, names)
    numbered_table(db, "u", 1)
    locker = db.connect(options="-c synchronous_commit=local").cursor()
    process.child.send_signal(signal.SIGSTOP)
    capture.resnapshot("--no-wait", "t", "u")
    locker.execute("BEGIN; LOCK u")
    process.child.send_signal(signal.SIGCONT)
    blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'relation'"
    process.until(lambda: db.sql(blocked), "the copy waits")

    db.psql("INSERT INTO t VALUES (11); INSERT INTO other VALUES (1)")
    assert [each["table"] for each in capture.changes()[-2:]] == ["t", "other"]

    locker.execute("ROLLBACK")
    process.until(lambda: not capture.work_files(), "the reload ends")
    db.psql("INSERT INTO t VALUES (12)")
    assert sorted(table for table, _ in capture.reloads()) == ["other", "t", "t", "u"]
    capture.assert_matches("t", "u", "other")


def test_a_repair_does_not_wait_for_itself(db, capture):
    """Capture commits on the source now and then, to have room for its own transactions."""
    process = follow_as_standby(db, capture)
    for number in range(6):
        capture.resnapshot("t")
        db.psql(f"ALTER TABLE t ADD c{number} int")
    process.until(lambda: "c5" in str(capture.changes()[-1]), "the log has the last column")


def test_doctor_reports_the_match(db):
    for names, matches in [
        ("", False),
        ("*", True),
        ("a, Changelog", True),
        ('FIRST 2 (a,"*")', True),
        ("any 1 (changelog)", True),
        ('"changelog, a", changelog2', False),
    ]:
        name_standbys(db, names)
        said = run(CHANGELOG, "doctor", env=db.env).stdout
        assert ("synchronous_standby_names matches capture" in said) == matches, names
