"""Capture in ordinary use: starting, resuming, stopping and its options."""

import signal
import stat

import pytest

from capture.harness import complete_up_to, numbered_table
from support.programs import CHANGELOG, changelog, run
from support.slot import lsn_number


def test_copies_then_follows_and_resumes(db, capture):
    numbered_table(db, "t", 3)
    assert "copied 3 rows of 1 table" in capture.once()
    db.sql("UPDATE t SET note = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert capture.once() == ""
    assert capture.once() == ""
    ops = [change["op"] for change in capture.changes()]
    assert ops == ["truncate", "snapshot", "snapshot", "snapshot", "update", "delete"]
    assert lsn_number(capture.slot.confirmed_lsn()) == complete_up_to(capture.log)
    capture.assert_matches("t")


def test_no_snapshot_is_remembered(db, capture):
    numbered_table(db, "t", 3)
    capture.once("--no-snapshot")
    db.sql("INSERT INTO t VALUES (4)")
    capture.once()
    assert [change["op"] for change in capture.changes()] == ["insert"]


def test_an_existing_slot_loses_nothing(db, capture):
    numbered_table(db, "t", 1)
    db.create_slot(name=capture.slot.name)
    db.sql("INSERT INTO t VALUES (2)")
    assert "using the existing slot" in capture.once()
    ops = [change["op"] for change in capture.changes()]
    assert ops == ["insert", "truncate", "snapshot", "snapshot"]


def test_once_includes_an_asynchronous_commit(db, capture):
    capture.once()
    db.sql("CREATE TABLE t (id int); SET synchronous_commit = off")
    for count in range(1, 4):
        db.sql("INSERT INTO t VALUES (1)")
        capture.once()
        assert len(capture.changes()) == count


def test_an_idle_slot_advances(db, create_database, capture):
    process = capture.follow()
    numbered_table(create_database(), "elsewhere", 100)
    capture.catch_up(process)
    assert capture.changes() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_with_all_confirmed(db, capture, number):
    numbered_table(db, "t", 1)
    process = capture.follow()
    db.sql("INSERT INTO t VALUES (2)")
    process.until(lambda: len(capture.changes()) == 3, "the insert is in the log")
    process.stop(number)
    capture.slot.wait_until_free()
    assert lsn_number(capture.slot.confirmed_lsn()) == complete_up_to(capture.log)


def test_a_signal_ends_the_wait_for_a_long_transaction(db, capture):
    numbered_table(db, "t", 1)
    other = db.connect().cursor()
    other.execute("BEGIN; INSERT INTO t VALUES (2)")
    process = capture.start()
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid' AND datname = %s"
    process.until(lambda: db.sql(waiting, db.name), "the slot waits")
    process.stop()
    capture.slot.wait_until_free()
    other.execute("COMMIT")
    capture.once()
    capture.assert_matches("t")


def test_it_outlives_restarts_and_does_not_hold_up_a_shutdown(start_server, new_capture):
    server = start_server()
    db = server.create_database()
    numbered_table(db, "t", 1)
    capture = new_capture(db)
    process = capture.follow()
    server.restart()
    db.sql("INSERT INTO t VALUES (2)")
    capture.catch_up(process)
    process.stop()

    server.stop()
    assert "onnection" in capture.once(status=1)
    process = capture.start()
    process.until_it_says("trying again")
    server.start()
    db.sql("INSERT INTO t VALUES (3)")
    capture.catch_up(process)
    capture.assert_matches("t")


def test_files_are_private_and_hold_no_password(db, capture):
    numbered_table(db, "t", 1)
    numbered_table(db, "u", 1)
    password = db.env["PGPASSWORD"].encode()
    process = capture.paused_after(1, "-d", db.dsn)
    with open(f"/proc/{process.child.pid}/cmdline", "rb") as arguments:
        assert password not in arguments.read()
    assert list(capture.log.glob("capture/*"))
    for path in [capture.log, *capture.log.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        assert path.is_dir() or password not in path.read_bytes(), path


@pytest.mark.parametrize(
    "conninfo",
    [
        "host=127.0.0.1 port={port} user=postgres password=sesame",
        "host=127.0.0.1 port={port} password=open sesame",
        "postgresql://postgres:sesame%zz@127.0.0.1:{port}/postgres",
        "postgresql://postgres:open@sesame@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1",
        "postgresql://postgres:sesame/x@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1",
    ],
)
def test_a_failed_connection_prints_no_password(db, capture, conninfo):
    said = capture.once("-d", conninfo.format(port=db.server.port), status=1)
    assert "error: " in said
    assert "sesame" not in said


def test_options_must_stay_the_same_unless_changed_on_purpose(db, capture):
    numbered_table(db, "t", 1)
    capture.once("-o", "exclude-columns=t(note)")
    assert "exclude-columns=t(note)" in capture.once(status=1)
    said = capture.once("-o", "exclude-columns=t(note)", "-o", "messages=off", status=1)
    assert "without the option messages" in said
    assert "--change-options" in said
    capture.once("-o", "compression=none", "-o", "Exclude-Columns=t(note)")
    assert "unknown option" in capture.once("-o", "colour=red", "--change-options", status=1)
    assert len(capture.reloads()) == 1

    capture.once("--change-options")
    capture.once("--change-options")
    capture.once("--change-options", "--no-snapshot", "-o", "messages=off")
    assert len(capture.reloads()) == 2
    capture.assert_matches("t")


def test_a_mistake_in_the_first_command_leaves_no_slot(db, capture):
    numbered_table(db, "t", 1)
    assert "pasword" in capture.once("-o", "exclude-columns=t(pasword)", status=1)
    assert not db.sql("SELECT 1 FROM pg_replication_slots WHERE database = %s", db.name)
    capture.once()
    capture.assert_matches("t")


def test_an_option_that_the_plugin_refuses_does_not_replace_the_stored_ones(db, capture):
    numbered_table(db, "t", 1)
    capture.once()
    flags = ["--change-options", "--no-snapshot", "-o", "colour=red"]
    assert "unknown option" in capture.once(*flags, status=1)
    capture.once()


def test_streaming_is_left_out(db, capture):
    capture.flags += ["-o", "streaming=on"]
    capture.once()
    db.sql(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    numbered_table(db, "t", 5000)
    assert "ignoring the option streaming" in capture.once()
    capture.assert_matches("t")


def test_retention_bounds_the_log(db, capture):
    capture.flags += ["--segment-size", "64kB"]
    capture.once()
    for number in range(8):
        numbered_table(db, f"t{number}", 3000)
    capture.once()
    assert len(list(capture.log.glob("*.frames"))) >= 8
    capture.once("--retain-size", "300kB")
    assert sum(path.stat().st_size for path in capture.log.glob("*.frames")) <= 300 * 1024
    assert capture.changes()[-1]["table"] == "t7"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--jobs", "0"], "--jobs"),
        (["--slot", "Bad'name"], "invalid slot name"),
        (["--retain-age", "soon"], "retain-age"),
        (["-o", "tables=a", "-o", "tables=b"], "repeats an option"),
        (["-o", "skip-to=0/1"], "would leave transactions out"),
        (["stray"], "only options"),
    ],
)
def test_bad_usage(capture, flags, complaint):
    assert complaint in capture.once(*flags, status=2)


def test_required_arguments(db, tmp_path):
    for words, missing in [
        (["capture", "--slot", "s"], "--log"),
        (["capture", "--log", tmp_path], "--slot"),
        (["resnapshot", "--log", tmp_path], "no table"),
    ]:
        assert missing in run(CHANGELOG, *words, env=db.env, status=2).stderr
    assert "--accept-gap" in changelog("capture", "--help").stdout


def test_a_standby_and_its_promotion(start_server, new_capture):
    primary = start_server()
    db = primary.create_database()
    numbered_table(db, "t", 3)
    db.sql("CREATE EXTENSION pg_changelog")
    standby = start_server({"hot_standby_feedback": "on"}, standby_of=primary)
    standby.catch_up(primary)
    capture = new_capture(standby.database(db.name))
    if standby.major < 16:
        assert "recovery" in capture.once(status=1)
        return

    process = capture.start()
    # A slot on a standby waits for the primary to list its running transactions.
    nudge = "SELECT pg_log_standby_snapshot()"
    process.until(lambda: db.sql(nudge) and "following slot" in process.said(), "it follows")
    db.sql("DELETE FROM t WHERE id = 1")
    standby.catch_up(primary)
    standby.promote()
    capture.db.sql("DELETE FROM t WHERE id = 2")
    capture.catch_up(process)
    process.kill()
    capture.db.sql("DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4)")
    capture.once()
    capture.assert_matches("t")
