"""Exactly once, who may write to a target, and tables that fail."""

import os
import pty
import random
import subprocess
import time
from pathlib import Path

import pytest

from apply.harness import Copy
from capture.harness import numbered_table
from ops.test_status import unit_command
from repair.harness import command
from support.programs import changelog, run, wait_until

BANK = """CREATE TABLE accounts (id int PRIMARY KEY, balance int);
    CREATE TABLE moves (amount int);
    INSERT INTO accounts VALUES (1, 0)"""
TRANSFER = "UPDATE accounts SET balance = balance + 1; INSERT INTO moves VALUES (1)"
BALANCED = "SELECT (SELECT sum(balance) FROM accounts) - (SELECT count(*) FROM moves)"


def until_it_has(target, running, moves):
    running.until(lambda: target.value("SELECT count(*) FROM moves") >= moves, "it has caught up")


@pytest.mark.parametrize("harm", ["kill", "disconnect", "crash"])
def test_nothing_is_lost_or_repeated(db, capture, start_server, harm):
    target = start_server().create_database()
    copy, chance = Copy(capture, target), random.Random(1)
    copy.sync(BANK)
    capture.follow()
    running, moves = copy.start(), 0
    for _ in range(8 if harm == "kill" else 2):
        until_it_has(target, running, moves)
        for _ in range(chance.randrange(20, 90)):
            db.sql(TRANSFER)
            moves += 1
            assert target.value(BALANCED) == 0
        time.sleep(chance.random() / 40)
        if harm == "kill":
            running.kill()
            running = copy.start()
        elif harm == "crash":
            target.server.crash()
        else:
            target.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE "
                "application_name = 'changelog'"
            )
    db.sql(TRANSFER)
    until_it_has(target, running, moves + 1)
    running.stop()
    copy.assert_equal()


def test_a_reader_with_an_older_snapshot_never_sees_an_empty_table(db, copy, target):
    numbered_table(db, "t", 3)
    copy.sync()
    reader = target.connect().cursor()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    copy.capture.resnapshot("t")
    copy.sync()
    reader.execute("SELECT count(*) FROM t")
    assert reader.fetchone() == (3,)


def test_a_second_apply_is_kept_out(db, copy, target):
    copy.sync(BANK)
    running = copy.start()
    db.sql(TRANSFER)
    copy.capture.once()
    until_it_has(target, running, 1)
    assert 'is using subscriber "apply"' in copy.once(status=1)
    assert "another apply is writing to the target" in copy.once("--subscriber", "b", status=1)
    running.stop()


def test_wrong_targets_are_refused(db, copy, target, new_capture):
    copy.sync(BANK)
    assert "is the source of this log" in Copy(copy.capture, db).once(status=1)
    assert db.value("SELECT to_regnamespace('changelog')") is None
    other = Copy(new_capture(db), target)
    assert "follows another log" in other.sync(status=1)
    changelog("subscribers", "--log", copy.capture.log, "filter", "apply", "-t", "moves")
    assert "was filled with no filters" in copy.once(status=1)
    said = changelog(
        "apply", "--log", copy.capture.log, "-d", f"{target.dsn} dbname=absent", status=1
    )
    assert '"absent" does not exist' in said.stderr
    assert "name it with -d" in changelog("apply", "--log", copy.capture.log, status=2).stderr


def test_a_target_that_is_read_only_for_others(db, copy, target, owner):
    target.sql(f"ALTER DATABASE {target.name} SET default_transaction_read_only = on")
    copy.flags += ["-d", f"{target.dsn} user={owner}"]
    said = copy.sync("CREATE TABLE t AS SELECT 1 AS n", status=1)
    target.sql(said.split("run this there: ")[1].splitlines()[0])
    copy.once()
    copy.assert_equal()


def test_a_new_target_begins_at_the_start_of_the_log(db, copy, create_database):
    copy.sync(BANK)
    copy.sync(TRANSFER)
    second = Copy(copy.capture, create_database())
    second.once()
    second.assert_equal()


def test_a_log_that_has_lost_its_beginning(db, copy):
    copy.capture.flags += ["--segment-size", "64kB", "--retain-size", "64kB"]
    numbered_table(db, "t", 9000)
    copy.capture.once()
    for first in (10000, 20000):
        db.sql(
            "INSERT INTO t SELECT g, md5(g::text) FROM generate_series(%s, %s) g",
            first,
            first + 9000,
        )
        copy.capture.once()
    assert "began after the table's snapshot" in copy.sync("INSERT INTO t VALUES (0)", status=1)
    copy.capture.resnapshot("t")
    copy.sync()
    copy.assert_equal()


def test_a_table_is_set_aside_and_catches_up(db, copy, target):
    copy.sync(BANK)
    target.sql("ALTER TABLE accounts ADD CONSTRAINT small CHECK (balance < 2)")
    copy.capture.follow()
    running = copy.start()
    for _ in range(3):
        db.sql(TRANSFER)
    until_it_has(target, running, 3)
    running.until_it_says("table public.accounts is set aside")
    [problem] = copy.status()["problems"]
    assert '"small"' in problem
    metrics = command(copy.capture, "status", "--format", "prometheus", status=1).stdout
    assert 'subscriber="apply"} 1' in metrics.split("changelog_subscriber_tables_aside{")[1]
    target.sql("ALTER TABLE accounts DROP CONSTRAINT small")
    running.until(lambda: target.value(BALANCED) == 0, "the table has caught up")
    wait_until(lambda: copy.status()["ok"], "status is green")
    running.stop()


def test_a_new_label_in_a_running_copy(db, copy, target):
    copy.sync(BANK, "CREATE TYPE e AS ENUM ('a'); CREATE TABLE t (v e); INSERT INTO t VALUES ('a')")
    copy.capture.follow()
    running = copy.start()
    db.sql("ALTER TYPE e ADD VALUE 'b'")
    db.sql(
        "INSERT INTO t VALUES ('b'); CREATE TYPE f AS (n int); CREATE TABLE u AS SELECT "
        f"ROW(1)::f AS v; {TRANSFER}"
    )
    until_it_has(target, running, 1)
    running.stop()
    assert "warning" not in running.said()
    copy.assert_equal()


def test_as_an_ordinary_owner(db, copy, target, owner):
    copy.flags += ["-d", f"{target.dsn} user={owner}"]
    copy.sync(
        BANK,
        "CREATE SCHEMA s; CREATE TABLE s.d (id serial PRIMARY KEY DEFERRABLE); ALTER "
        "TABLE s.d REPLICA IDENTITY FULL",
    )
    copy.sync(TRANSFER, "INSERT INTO s.d VALUES (1), (2)")
    copy.sync("UPDATE s.d SET id = 3 - id", "ALTER TABLE s.d ADD n int")
    copy.assert_equal()
    target.sql("ALTER TABLE moves ADD FOREIGN KEY (amount) REFERENCES accounts")
    said = copy.sync(TRANSFER, status=1)
    target.sql("GRANT" + said.split("GRANT")[1].splitlines()[0])
    copy.once()
    copy.assert_equal()
    target.sql(f"REVOKE ALL ON PARAMETER session_replication_role FROM {owner}")


def test_more_tables_than_one_transaction_can_lock(db, capture, start_server):
    settings = {
        "max_locks_per_transaction": 10,
        "max_connections": 12,
        "max_wal_senders": 0,
        "wal_level": "minimal",
    }
    copy = Copy(capture, start_server(settings).create_database())
    for number in range(400):
        numbered_table(db, f"t{number}", 1)
    copy.sync()
    assert copy.target.value("SELECT count(*) FROM changelog.tables WHERE may_have_rows") == 400


def test_progress_on_a_terminal(db, copy):
    numbered_table(db, "t", 5000)
    copy.capture.once()
    ours, theirs = pty.openpty()
    subprocess.run(list(map(str, copy.argv("--once"))), stderr=theirs, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "\r\x1b[Kchangelog: applying: " in shown
    assert "\r\x1b[Kchangelog: note: applied 5001 changes" in shown


def test_the_command_of_the_systemd_unit_through_tls(db, capture, start_server, tmp_path):
    server = start_server()
    server.admin.sql("CREATE DATABASE copy")
    data = Path(server.admin.value("SHOW data_directory"))
    files = ["-keyout", data / "server.key", "-out", data / "server.crt"]
    run("openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=copy", *files)
    os.chown(data / "server.key", data.stat().st_uid, data.stat().st_gid)
    server.admin.sql("ALTER SYSTEM SET ssl = on")
    server.restart()
    capture.log = tmp_path / "changelog" / "shop"
    capture.log.parent.mkdir()
    numbered_table(db, "t", 2)
    capture.once()
    argv = unit_command("changelog-apply@.service", "shop", tmp_path)
    run(*argv, "--once", env=server.env | {"PGSSLMODE": "require"})
    Copy(capture, server.database("copy")).assert_equal()
