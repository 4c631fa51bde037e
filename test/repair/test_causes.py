"""Each cause is named while it is due, and is repaired as cheaply as is right."""

import json
from datetime import datetime, timedelta

import pytest

from format.stranger.lines import json_lines
from repair.harness import assert_copies_equal_source, command, status
from support.programs import read_changes, wait_until

SETUP = """
CREATE SCHEMA side;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, m mood);
CREATE DOMAIN pairs AS pair[];
CREATE TABLE plain (id int PRIMARY KEY, n int, note varchar(9), net cidr);
CREATE TABLE keyless (n int);
CREATE TABLE moody (id int PRIMARY KEY, m mood);
CREATE TABLE deep (id int PRIMARY KEY, p pairs);
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF root FOR VALUES FROM (0) TO (10);
CREATE TABLE mid PARTITION OF root FOR VALUES FROM (10) TO (20);
CREATE TABLE high (id int PRIMARY KEY);
INSERT INTO plain VALUES (1, -1, 'a', '10.0.0.1'), (2, 2, 'b', NULL);
INSERT INTO keyless VALUES (1), (2);
INSERT INTO moody VALUES (1, 'sad');
INSERT INTO deep VALUES (1, ARRAY[(1, 'glad')::pair]);
INSERT INTO root VALUES (1), (11);
INSERT INTO high VALUES (21);
"""
ATTACH = "ALTER TABLE root ATTACH PARTITION high FOR VALUES FROM (20) TO (30)"
UNLOGGED = "ALTER TABLE plain SET UNLOGGED; {}; ALTER TABLE plain SET LOGGED"

# What is done; the cause that status gives for each table; the tables that are reloaded.
DEEDS = {
    "keyless-update": ("UPDATE keyless SET n = 3", {"keyless": "no-identity"}, ["keyless"]),
    "attach": (ATTACH, {"high": "moved"}, ["high"]),
    "detach": ("ALTER TABLE root DETACH PARTITION mid", {"mid": "moved"}, ["mid"]),
    "drop-partition": ("DROP TABLE mid", {"mid": "dropped"}, []),
    "drop": ("DROP TABLE plain", {"plain": "dropped"}, []),
    "create": ("CREATE TABLE empty (id int PRIMARY KEY)", {"empty": "created"}, []),
    "rename": ("ALTER TABLE plain RENAME TO other", {"other": "altered"}, []),
    "add-column": ("ALTER TABLE plain ADD c int DEFAULT 7", {"plain": "altered"}, []),
    "drop-column": ("ALTER TABLE plain DROP n", {"plain": "altered"}, []),
    "rename-column": ("ALTER TABLE plain RENAME n TO k", {"plain": "altered"}, []),
    "widen-column": ("ALTER TABLE plain ALTER note TYPE text", {"plain": "altered"}, []),
    "new-key": ("ALTER TABLE keyless ADD PRIMARY KEY (n)", {"keyless": "altered"}, []),
    "forgotten-default": (
        "ALTER TABLE plain ADD c int DEFAULT 7; VACUUM FULL plain; INSERT INTO plain VALUES (3)",
        {"plain": "forgotten-default"},
        ["plain"],
    ),
    "retype": (
        "ALTER TABLE plain ALTER net TYPE inet; INSERT INTO plain VALUES (3)",
        {"plain": "retyped"},
        ["plain"],
    ),
    "relabel": (
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        {"moody": "relabelled", "deep": "relabelled"},
        ["deep", "moody"],
    ),
    "attribute": ("ALTER TYPE pair ADD ATTRIBUTE b int", {"deep": "relabelled"}, ["deep"]),
    "emptied-unlogged": (UNLOGGED.format("DELETE FROM plain"), {"plain": "unsent-rows"}, ["plain"]),
    "written-unlogged": (UNLOGGED.format("UPDATE plain SET n = 9"), {}, []),
    "new-label": ("ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad'", {}, []),
    "maintenance": (
        "VACUUM FULL; ANALYZE; CLUSTER plain USING plain_pkey; REINDEX TABLE plain",
        {},
        [],
    ),
    "no-change-of-rows": (
        "CREATE INDEX ON plain (n); ALTER TABLE plain ADD CHECK (id > 0), ALTER n SET DEFAULT 1;"
        "COMMENT ON TABLE plain IS 'x'; GRANT SELECT ON plain TO PUBLIC; CREATE TEMP TABLE t ()",
        {},
        [],
    ),
}


def play(db, statements):
    db.psql(statements.replace(";", ";\n"))


def reloaded_after(capture, count):
    return sorted(
        change.get("partition", change)["table"]
        for change in capture.changes()[count:]
        if change.get("reason") == "snapshot"
    )


@pytest.mark.parametrize("deed", DEEDS)
def test_a_deed_is_reported_and_then_repaired(db, capture, deed):
    statements, causes, reloads = DEEDS[deed]
    db.sql(SETUP)
    capture.once()
    count = len(capture.changes())
    play(db, statements)

    capture.once("--repair", "off")
    wanted = {f"public.{table}": cause for table, cause in causes.items()}
    assert status(capture) == (1 if causes else 0, wanted)
    assert reloaded_after(capture, count) == []

    capture.once()
    assert status(capture) == (0, {})
    assert reloaded_after(capture, count) == reloads
    command(capture, "verify")

    count = len(capture.changes())
    capture.once()
    assert len(capture.changes()) == count


def test_a_quiet_table_is_described_while_capture_follows(db, capture):
    db.sql(SETUP)
    process = capture.follow()
    db.sql("ALTER TABLE moody ADD c int DEFAULT 7, DROP m")

    [told] = process.until(lambda: [c for c in capture.changes() if c["op"] == "ddl"], "it tells")

    assert (told["action"], told["table"], told["xid"], told["key"]) == (
        "alter",
        "moody",
        0,
        ["id"],
    )
    assert told["columns"] == [
        {"id": 1, "name": "id", "type": "integer"},
        {"id": 3, "name": "c", "type": "integer", "fill": "7"},
    ]


def test_a_reader_that_knows_only_the_format_reads_repairs(db, capture):
    db.sql(SETUP)
    capture.once()
    db.sql(f"{ATTACH}; ALTER TABLE moody ADD c int DEFAULT 7; ALTER TABLE root ADD d text")
    db.sql("DROP TABLE deep; CREATE TABLE empty (id int PRIMARY KEY)")
    capture.once()

    [segment] = capture.log.glob("*.frames")
    lines = json_lines(segment.read_bytes())

    assert lines == capture.changes()
    assert {line.get("action") for line in lines} == {None, "attach", "alter", "drop", "create"}


@pytest.mark.parametrize("flags", [["-o", "exclude-columns=plain(c)"], []], ids=["capture", "cat"])
def test_a_description_leaks_no_excluded_column(db, capture, flags):
    db.sql(SETUP + "ALTER TABLE plain ADD c text DEFAULT 'hush'")
    capture.once(*flags)
    db.sql("ALTER TABLE plain RENAME n TO k")
    capture.once(*flags)

    filters = [] if flags else ["--exclude-columns", "plain(c)"]
    told = read_changes(capture.log, *filters)[-1]

    assert [column["name"] for column in told["columns"]] == ["id", "k", "note", "net"]


def test_a_role_without_the_superuser_repairs(db, new_capture, role):
    db.sql(SETUP + f"CREATE EXTENSION pg_changelog; GRANT pg_read_all_data TO {role}")
    db.sql(f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO {role}")
    capture = new_capture(db, "-U", role)
    capture.once()
    play(db, f"{ATTACH}; {DEEDS['forgotten-default'][0]}; ALTER TABLE moody ADD c int DEFAULT 1")
    capture.once()
    assert_copies_equal_source(capture, new_capture)


def test_a_repair_that_fails_is_named_and_stops_no_other(db, new_capture, role):
    db.sql(
        SETUP
        + f"CREATE EXTENSION pg_changelog; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}"
    )
    db.sql(f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO {role}")
    capture = new_capture(db, "-U", role)
    capture.once()
    db.sql(f"REVOKE SELECT ON keyless FROM {role}; UPDATE keyless SET n = 3; {ATTACH}")

    assert "permission denied" in capture.once(status=1)
    assert status(capture) == (1, {"public.keyless": "no-identity"})
    command(capture, "verify", "root")

    db.sql(f"GRANT SELECT ON keyless TO {role}")
    capture.once()
    command(capture, "verify")


def test_a_table_that_needs_repairs_again_and_again_is_named(db, capture):
    db.sql(SETUP)
    capture.once()
    for _ in range(3):
        db.sql("UPDATE keyless SET n = n + 1")
        capture.once()

    printed = command(capture, "status", status=None).stdout
    assert "public.keyless: is repaired often" in printed
    assert "REPLICA IDENTITY FULL" in printed
    assert "public.keyless needs repairs again and again" in command(capture, "doctor").stdout
    metrics = command(capture, "status", "--format", "prometheus", status=None).stdout.splitlines()
    values = {line.split("{")[0]: line.split()[-1] for line in metrics}
    assert (values["changelog_log_repairs_due"], values["changelog_log_repairs_repeated"]) == (
        "0",
        "1",
    )


def test_a_busy_table_without_an_identity_is_not_reloaded_for_each_update(db, capture):
    db.sql(SETUP)
    process = capture.follow()

    def reloads():
        db.sql("UPDATE keyless SET n = n + 1")
        printed = command(capture, "status", "--no-server", "--format", "json", status=None).stdout
        return sum(each["reloads"] for each in json.loads(printed)["repairs"])

    wait_until(reloads, "the third reload")
    process.stop()

    times = [
        datetime.fromisoformat(change["time"])
        for change in capture.changes()
        if change.get("reason") == "snapshot" and change["table"] == "keyless"
    ]
    first, second, third = times[1:4]
    assert second - first >= timedelta(seconds=0.9)
    assert third - second >= timedelta(seconds=1.9)


@pytest.mark.parametrize("damage", [b"", b"\x00" * 40], ids=["empty", "zeros"])
def test_a_damaged_ledger_costs_a_reload_and_nothing_else(db, capture, damage):
    db.sql(SETUP)
    capture.once()
    (capture.log / "capture" / "tables.ledger1").write_bytes(damage)
    db.sql("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")

    assert "every table will be reloaded" in capture.once()
    command(capture, "verify")
