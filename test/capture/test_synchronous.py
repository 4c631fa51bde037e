"""Capture never holds up commits when synchronous_standby_names matches it."""

import pytest

from capture.harness import numbered_table
from support.programs import CHANGELOG, read_changes, run, wait_until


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
    elsewhere = db.server.admin.connect(options="-c synchronous_commit=local").cursor()
    elsewhere.execute("BEGIN; SELECT pg_current_xact_id()")
    capture.resnapshot("--no-wait", "t")
    blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"
    process.until(lambda: db.sql(blocked), "the snapshot waits")

    db.psql("INSERT INTO t VALUES (11); INSERT INTO other VALUES (1)")
    interim = capture.log / "capture" / "interim.frames"
    assert [each["table"] for each in read_changes(interim)] == ["t", "other"]

    elsewhere.execute("ROLLBACK")
    process.until(lambda: not interim.exists(), "the stream has caught up")
    db.psql("INSERT INTO t VALUES (12)")
    assert [table for table, _ in capture.reloads()] == ["t", "other", "t"]
    capture.assert_matches("t", "other")
    wait_until(
        lambda: len(db.sql("SELECT 1 FROM pg_replication_slots")) == 1, "one slot to be left"
    )


def test_a_failure_to_confirm_shows_in_status_until_it_is_over(db, capture):
    def status():
        return run(CHANGELOG, "status", "--log", capture.log, "--no-server", status=None).stderr

    process = follow_as_standby(db, capture)
    db.sql("BEGIN; SELECT pg_current_xact_id()")
    capture.resnapshot("--no-wait", "t")
    admin = db.server.admin
    admin.sql("SET synchronous_commit = local")
    blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"
    process.until(lambda: admin.sql(blocked), "the snapshot waits")

    admin.sql(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS false")
    admin.sql("""SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots
                 WHERE starts_with(slot_name, 'changelog_interim')""")
    process.until(lambda: "could not confirm synchronous commits" in status(), "status says why")
    admin.sql(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS true")
    db.psql("INSERT INTO t VALUES (11)")
    process.until(lambda: status() == "", "status is green")


def test_a_real_standby_is_left_to_confirm(db, capture, start_server):
    start_server(standby_of=db.server)
    streaming = "SELECT 1 FROM pg_stat_replication WHERE flush_lsn IS NOT NULL"
    wait_until(lambda: db.sql(streaming), "the standby to connect")
    process = follow_as_standby(db, capture)
    holder = db.connect().cursor()
    holder.execute("BEGIN; SELECT pg_current_xact_id()")
    capture.resnapshot("--no-wait", "t")
    blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"
    process.until(lambda: db.sql(blocked), "the snapshot waits")
    db.psql("INSERT INTO t VALUES (11); INSERT INTO other VALUES (1)")
    assert not (capture.log / "capture" / "interim.frames").exists()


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
