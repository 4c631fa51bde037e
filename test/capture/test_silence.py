"""Every command notices a peer that has fallen silent, and none gives up on a slow one."""

import json

import pytest

from capture.harness import numbered_table
from capture.proxy import Proxy
from support.programs import CHANGELOG, run


@pytest.fixture
def proxy(db):
    started = Proxy(db.server.port)
    yield started
    started.close()


@pytest.fixture
def through(db, proxy):
    """Flags that lead through the proxy, with little patience."""
    settings = "tcp_user_timeout=2000 connect_timeout=2 sslmode=disable"
    return ["-d", f"dbname={db.name} port={proxy.port} {settings}"]


def status(capture):
    argv = [CHANGELOG, "status", "--log", capture.log, "--format=json"]
    done = run(*argv, env=capture.db.env, status=None)
    return done.returncode, json.loads(done.stdout)


def test_the_stream_is_taken_up_again(db, capture, proxy, through):
    db.sql(f"ALTER DATABASE {db.name} SET wal_sender_timeout = '1h'")
    numbered_table(db, "t", 1)
    process = capture.follow(*through)
    proxy.silence()
    db.sql("INSERT INTO t VALUES (2)")
    capture.catch_up(process)
    assert "the server has not answered" in process.said()
    capture.assert_matches("t")


def test_status_shows_an_outage_until_it_is_over(db, capture, proxy, through):
    db.sql(f"ALTER DATABASE {db.name} SET wal_sender_timeout = '5s'")
    numbered_table(db, "t", 1)
    process = capture.follow(*through)
    proxy.refuses_new = True
    proxy.silence()
    process.until(lambda: status(capture)[1]["log"]["retrying"], "status shows the outage")
    code, found = status(capture)
    assert code == 1
    assert "trying again" in json.dumps(found["problems"])

    proxy.refuses_new = False
    process.until(lambda: status(capture)[0] == 0, "status is green")
    assert not status(capture)[1]["log"]["retrying"]


@pytest.mark.parametrize(
    "step",
    [b"IDENTIFY_SYSTEM", b"pg_export_snapshot", b"SELECT (f).*", b"COPY (SELECT data"],
    ids=["connecting", "snapshot", "copying", "backlog"],
)
def test_each_step_of_capture(db, capture, proxy, through, step):
    numbered_table(db, "t", 1)
    capture.flags += ["--catch-up-window", "64kB"]
    if step in (b"IDENTIFY_SYSTEM", b"COPY (SELECT data"):
        capture.once()
    db.sql("INSERT INTO t SELECT generate_series(2, 500)")
    proxy.trigger = step
    process = capture.start(*through)
    process.until_it_says("following slot")
    assert proxy.trigger is None
    left = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND state = 'idle in transaction'"
    # Its present connections are in that state too, but only for moments.
    process.until(lambda: not db.sql(left, db.name), "the silent connection is gone")
    process.until(capture.reloads, "the snapshot is in the log")
    capture.catch_up(process)
    capture.assert_matches("t")


@pytest.mark.parametrize(
    ("command", "step"),
    [
        (["status"], b"pg_replication_slots"),
        (["doctor"], b"pg_settings"),
        (["verify"], b"SELECT (f).*"),
        (["drop", "--yes"], b"pg_logical_slot_peek_binary_changes"),
        (["resnapshot", "t"], b"regclass"),
    ],
)
def test_other_commands_fail(db, capture, proxy, through, command, step):
    numbered_table(db, "t", 1)
    capture.once()
    capture.slot.wait_until_free()
    proxy.trigger = step
    done = run(CHANGELOG, *command, "--log", capture.log, *through, env=db.env, status=1)
    assert "the server has not answered" in done.stdout + done.stderr


def test_a_server_that_is_rightly_slow_is_waited_for(db, capture, through):
    numbered_table(db, "t", 1)
    writer = db.connect().cursor()
    writer.execute("BEGIN; INSERT INTO t VALUES (2)")
    process = capture.start("--once", *through)
    process.until_it_says("it waits for Lock")
    assert ", behind process " in process.said()
    writer.execute("SELECT pg_sleep(2); COMMIT")
    assert process.wait() == 0
    assert "trying again" not in process.said()
    capture.assert_matches("t")
