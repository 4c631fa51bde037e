"""A log, its subscribers and its lake go on with another server."""

import os
import shutil

import pytest

from repair.harness import OUTPUTS, assert_copies_equal_source, command, lake_of
from support.programs import changelog, run
from support.slot import lsn_number

SETUP = """
CREATE EXTENSION pg_changelog;
CREATE TABLE gone (id int PRIMARY KEY);
CREATE TABLE t (dropped int, id int PRIMARY KEY, tier text);
ALTER TABLE t DROP dropped;
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF root DEFAULT;
INSERT INTO gone VALUES (1);
INSERT INTO t VALUES (1, 'bronze'), (2, 'bronze');
INSERT INTO root VALUES (1);
"""


def upgrade(old, new):
    """Runs pg_upgrade. It finds the extension only through each server's private installation."""
    words = []
    for server, side in (old, "old"), (new, "new"):
        server.stop()
        programs = server.bin.resolve()
        private = next(server.folder.glob("install/**/bin/postgres")).parent
        shutil.copy(programs / "pg_ctl", private)
        for program in programs.iterdir():
            if not (private / program.name).exists():
                (private / program.name).symlink_to(program)
        with (server.folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("local all all trust\n")
        words += [f"--{side}-bindir", private, f"--{side}-datadir", server.folder / "data"]
    work = new.folder / "upgrade"
    work.mkdir(0o700)
    owner = (new.folder / "data").stat()
    os.chown(work, owner.st_uid, owner.st_gid)
    become = ["setpriv", "--reuid", owner.st_uid, "--regid", owner.st_gid, "--clear-groups"]
    prefix = become if os.getuid() == 0 else []
    run(*prefix, "env", "-C", work, new.bin / "pg_upgrade", "-U", "postgres", *words)
    new.env["PGPASSWORD"] = old.env["PGPASSWORD"]
    new.start()


def restore(old, new):
    """A dump gives the tables other OIDs, and the columns other numbers."""
    dump = run(old.bin / "pg_dump", "--create", "db1", env=old.env).stdout
    new.admin.sql("CREATE TABLE spacer (n int)")
    new.admin.psql(dump)


def begin(server, new_capture):
    db = server.create_database()
    db.sql(SETUP)
    # The new server's WAL is far behind this one's.
    for _ in range(12):
        db.sql("SELECT pg_current_xact_id(), pg_switch_wal()")
    capture = new_capture(db)
    capture.once()
    db.sql("UPDATE t SET tier = 'silver' WHERE id = 1")
    capture.once()
    return capture


def versions(capture):
    """Syncs a lake that keeps versions of `t`, and gives the tiers of each row."""
    lake = lake_of(capture)
    lake.configure(OUTPUTS + "[table.public.t.auto_cdc]\nscd_type = 2\n")
    lake.run("sync", "--once")
    rows = sorted(lake.read("now_public/t"), key=lambda row: row["__START_AT"])
    return [[row["tier"] for row in rows if row["id"] == key] for key in (1, 2)]


def read_on(capture):
    return changelog("cat", capture.log, "--subscriber", "audit", "--format", "jsonl").stdout


@pytest.mark.parametrize("move", [upgrade, restore])
def test_history_goes_on_with_a_new_server(start_server, new_capture, move):
    old, new = start_server(), start_server()
    capture = begin(old, new_capture)
    assert versions(capture) == [["bronze", "silver"], ["bronze"]]
    assert "silver" in read_on(capture)
    before = capture.changes()

    move(old, new)
    db = capture.db = capture.slot.db = new.database("db1")
    db.sql("DROP TABLE gone; UPDATE t SET tier = 'gold' WHERE id = 1")
    assert "--new-source" in capture.once(status=1)
    capture.once("--new-source")
    db.sql("UPDATE t SET tier = 'platinum' WHERE id = 1; INSERT INTO root VALUES (2)")
    assert "reloading" not in capture.once("--new-source")

    after = capture.changes()
    assert after[: len(before)] == before
    positions = [(lsn_number(change["lsn"]), change["seq"]) for change in after]
    assert positions == sorted(set(positions))
    assert len(read_on(capture).splitlines()) == len(after) - len(before)
    assert versions(capture) == [["bronze", "silver", "gold", "platinum"], ["bronze"]]
    assert lake_of(capture).read("now_public/gone") == []
    command(capture, "verify")
    command(capture, "status")
    capture.resnapshot("t")
    assert versions(capture) == [["bronze", "silver", "gold", "platinum"], ["bronze"]]


def test_a_standby_that_lost_transactions(start_server, new_capture):
    primary = start_server()
    capture = begin(primary, new_capture)
    standby = start_server(standby_of=primary)
    standby.catch_up(primary)
    standby.promote()
    capture.db.sql("DELETE FROM t WHERE id = 2; CREATE TABLE lost AS SELECT 1 AS n")
    capture.once()
    lake_of(capture).run("sync", "--once")

    capture.db = capture.slot.db = standby.database("db1")
    assert "--new-source" in capture.once("--accept-gap", status=1)
    capture.once("--new-source")
    capture.db.sql("INSERT INTO t VALUES (3, 'new')")
    capture.once()

    assert sorted(assert_copies_equal_source(capture, new_capture)) == [
        f"public.{name}" for name in ("gone", "root", "t")
    ]


def test_a_standby_that_has_every_transaction_is_not_refused(start_server, new_capture):
    primary = start_server()
    capture = begin(primary, new_capture)
    standby = start_server(standby_of=primary)
    standby.catch_up(primary)
    standby.promote()
    standby.database("db1").sql(
        "SELECT pg_create_logical_replication_slot(%s, 'pg_changelog')", capture.slot.name
    )
    # The log is complete beyond the fork, but has no transaction there.
    primary.admin.sql("CREATE TABLE elsewhere AS SELECT generate_series(1, 9999)")
    capture.once()

    capture.db = capture.slot.db = standby.database("db1")
    capture.once("--accept-gap")
    capture.db.sql("INSERT INTO t VALUES (3, 'new')")
    capture.once()

    assert_copies_equal_source(capture, new_capture)
