"""Capture's other work, with pgoutput and as a role that can only replicate and read."""

import pytest

from capture.harness import numbered_table
from capture.test_synchronous import follow_as_standby
from repair.harness import assert_copies_equal_source, command, status
from repair.test_new_source import restore

SLOTS = "SELECT plugin FROM pg_replication_slots WHERE database = current_database()"


def test_a_snapshot_with_jobs_while_writes_go_on(db, hosted):
    numbered_table(db, "a", 60000)
    numbered_table(db, "b", 3)
    running = hosted.start("--jobs", "3")
    while "following slot" not in running.said():
        db.sql("UPDATE a SET note = md5(note) WHERE id % 9000 = 1; DELETE FROM b WHERE id = 1")
        assert running.child.poll() is None, running.said()
    hosted.catch_up(running)
    running.stop()
    hosted.assert_matches("a", "b")


def test_the_commands_take_the_plugin_from_the_log(db, hosted):
    numbered_table(db, "t", 3)
    hosted.once()
    role = hosted.flags[:2]
    hosted.flags.remove("--plugin")
    hosted.flags.remove("pgoutput")
    db.sql("DELETE FROM t WHERE id = 1")
    hosted.once()
    hosted.resnapshot(*role, "t")
    assert len(hosted.reloads()) == 2
    for name in "status", "verify", "doctor":
        command(hosted, name, *role)
    db.sql("UPDATE t SET note = 'unread'")
    assert db.sql(SLOTS) == [("pgoutput",)]
    assert "public.t: 2 changes" in command(hosted, "drop", *role, "--yes").stdout
    assert db.sql(SLOTS) == []


def test_a_log_moves_from_one_plugin_to_the_other(db, capture):
    numbered_table(db, "t", 3)
    db.sql("CREATE PUBLICATION p FOR ALL TABLES")
    capture.once()
    for number, plugin in enumerate(["pgoutput", "pg_changelog"]):
        db.sql("UPDATE t SET note = %s WHERE id = 1", f"before {number}")
        assert "reloading" in capture.once("--plugin", plugin, "-o", "publications=p")
        db.sql("UPDATE t SET note = %s WHERE id = 1", f"after {number}")
        capture.once("-o", "publications=p")
        assert db.sql(SLOTS) == [(plugin,)]
    notes = [c["after"]["note"] for c in capture.assert_matches("t") if c["op"] == "update"]
    assert notes == ["before 0", "after 0", "before 1", "after 1"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "none is named"),
        (["-o", "publications=absent"], '"absent" does not exist'),
        (["-o", "publications=p", "-o", "binary=on"], 'unknown option "binary"'),
        (["-o", "publications=p", "-o", "row-image=half"], "full and changed"),
        (["-o", "publications=p", "-o", "exclude-columns=t(id)"], "key column"),
        (["-o", "publications=p", "-o", "exclude-columns=t(noet)"], "noet"),
    ],
)
def test_a_mistake_leaves_no_slot(db, capture, flags, cause):
    numbered_table(db, "t", 1)
    db.sql("CREATE PUBLICATION p FOR ALL TABLES")
    assert cause in capture.once("--plugin", "pgoutput", *flags, status=1)
    assert db.sql(SLOTS) == []


@pytest.mark.parametrize(
    ("barrier", "cause"),
    [
        ("REVOKE pg_read_all_data FROM {}", "permission denied"),
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY", "BYPASSRLS"),
    ],
)
def test_a_table_that_the_role_cannot_read_whole(db, hosted, barrier, cause):
    numbered_table(db, "t", 1)
    db.sql(barrier.format(hosted.flags[1]))
    assert cause in hosted.once(status=1)
    assert db.sql(SLOTS) == []


@pytest.mark.parametrize(
    ("migration", "cause"),
    [
        ("ALTER TABLE t ADD a int DEFAULT 4; {}; ALTER TABLE t RENAME a TO b; {}", None),
        ("{}; ALTER TABLE t DROP note; {}; ALTER TABLE t ADD note text; {}", "unsure-columns"),
        ("ALTER TABLE t ALTER note TYPE text USING upper(note); {}", "rewritten"),
    ],
)
def test_it_reloads_only_when_it_cannot_be_sure(db, hosted, new_capture, migration, cause):
    numbered_table(db, "t", 3)
    hosted.once()
    db.psql(migration.replace("{}", "UPDATE t SET id = id + 10"))
    hosted.once("--repair", "off")
    assert status(hosted)[1].get("public.t") in ([cause] if cause else [None, "altered"])
    hosted.once()
    assert len(hosted.reloads()) == 1 + bool(cause)
    assert_copies_equal_source(hosted, new_capture)


def test_a_publication_changes_how_it_sends_partitions(db, hosted):
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);"
        "CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2), (3)"
    )
    hosted.once()
    for setting in "true", "false":
        db.sql(f"ALTER PUBLICATION everything SET (publish_via_partition_root = {setting})")
        db.sql("UPDATE t SET id = id + 10 WHERE id % 10 = 1")
        hosted.once()
        command(hosted, "verify")


ATTACH = "ALTER TABLE root ATTACH PARTITION t DEFAULT"
DETACH = "ALTER TABLE root DETACH PARTITION t"
PLAIN = "CREATE TABLE t (LIKE root INCLUDING ALL); INSERT INTO t VALUES (1, 'old')"
NESTED = """CREATE TABLE t (LIKE root INCLUDING ALL) PARTITION BY RANGE (id);
    CREATE TABLE below PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'old')"""
VISIT = [ATTACH, "UPDATE root SET note = 'new'", DETACH]


@pytest.mark.parametrize(
    ("seen", "unseen"),
    [([PLAIN, ATTACH], [DETACH]), ([PLAIN], VISIT), ([], [PLAIN, *VISIT]), ([NESTED], VISIT)],
    ids=["detached", "visits", "is-new-and-visits", "partitioned-and-visits"],
)
def test_a_table_has_the_rows_that_were_sent_as_its_roots(db, hosted, seen, unseen):
    db.sql("ALTER PUBLICATION everything SET (publish_via_partition_root)")
    db.sql("CREATE TABLE root (id int PRIMARY KEY, note text) PARTITION BY RANGE (id)")
    for statements in seen, unseen:
        for statement in statements:
            db.sql(statement)
        hosted.once()
    assert "public.t: matches: 1 row" in command(hosted, "verify").stdout


def test_a_new_source(start_server, new_hosted):
    old, new = start_server(), start_server()
    db = old.create_database()
    numbered_table(db, "t", 3)
    capture = new_hosted(db)
    capture.once()
    restore(old, new)
    db = capture.db = capture.slot.db = new.database("db1")
    new_hosted(db)
    capture.once("--new-source")
    db.sql("DELETE FROM t WHERE id = 2")
    capture.once()
    capture.assert_matches("t")


def test_as_a_synchronous_standby(start_server, new_hosted):
    db = start_server().create_database()
    numbered_table(db, "t", 3)
    capture = new_hosted(db)
    running = follow_as_standby(db, capture)
    db.psql("ALTER TABLE t ADD a int; UPDATE t SET a = 1; CREATE TABLE u AS SELECT 1 AS id")
    capture.catch_up(running)
    capture.assert_matches("t", "u")


def test_from_a_standby(start_server, new_hosted):
    primary = start_server()
    db = primary.create_database()
    numbered_table(db, "t", 3)
    capture = new_hosted(db)
    standby = start_server({"hot_standby_feedback": "on"}, standby_of=primary)
    standby.catch_up(primary)
    capture.db = capture.slot.db = standby.database(db.name)
    if primary.major < 16:
        assert "recovery" in capture.once(status=1)
        return
    running = capture.start()

    def wait_for(condition):
        running.until(lambda: db.sql("SELECT pg_log_standby_snapshot()") and condition(), "that")

    wait_for(lambda: "following slot" in running.said())
    db.sql("ALTER TABLE t ADD a int DEFAULT 1; DELETE FROM t WHERE id = 1")
    wait_for(lambda: any(change["op"] == "delete" for change in capture.changes()))
    command(capture, "verify")


@pytest.mark.parametrize("has_free_slot", [True, False])
def test_two_connections_share_a_backlog(db, hosted, has_free_slot):
    numbered_table(db, "t", 0)
    hosted.once()
    for number in range(300):
        db.sql("INSERT INTO t VALUES (%s, repeat('x', 900))", number)
        if number % 40 == 0:
            db.sql(f"ALTER TABLE t ADD c{number} int DEFAULT {number}")
    free = (
        "current_setting('max_replication_slots')::int - (SELECT count(*) FROM "
        "pg_replication_slots)"
    )
    with db.connect() as taker:
        if not has_free_slot:
            taker.cursor().execute(
                "SELECT pg_create_physical_replication_slot('taken_' || g, false, true) "
                f"FROM generate_series(1, {free}) AS g"
            )
        before = len(db.server.log())
        said = hosted.once("--catch-up-window", "64kB")
        taker.cursor().execute(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
            "WHERE slot_name LIKE 'taken%'"
        )
    taker.close()
    assert ('decoding for slot "changelog_ahead' in db.server.log()[before:]) == has_free_slot
    assert ("over one connection" in said) != has_free_slot
    assert [c["after"]["id"] for c in hosted.changes() if c["op"] == "insert"] == [
        str(number) for number in range(300)
    ]
    command(hosted, "verify", *hosted.flags[:2])
