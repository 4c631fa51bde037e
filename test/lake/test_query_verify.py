"""`changelog-lake verify`."""

import subprocess
import threading

import pytest
from pg_changelog import log_state

from lake.harness import AUTO_CDC, HISTORY
from support.programs import CHANGELOG, ROOT, wait_until


def test_it_names_what_differs(db, lake, create_database):
    db.sql("""CREATE TABLE keyed (id int PRIMARY KEY, v text, secret text);
        INSERT INTO keyed VALUES (1, ''), (2, 'b'), (3, 'c'), (4, repeat('long,"\n', 400000));
        CREATE TABLE "Bag" (v text); ALTER TABLE "Bag" REPLICA IDENTITY FULL;
        INSERT INTO "Bag" VALUES ('x'), ('x'), (NULL);
        CREATE TABLE child () INHERITS ("Bag"); INSERT INTO child VALUES ('x');
        CREATE TABLE dropped (id int); INSERT INTO dropped VALUES (1)""")
    lake.capture("-o", "exclude-columns=public.keyed(secret)")
    lake.run("sync", "--once")
    said = lake.run("verify", "-d", db.dsn).stdout
    assert [line.split(" at ")[0] for line in said.splitlines()] == [
        'public."Bag": 3 rows, equal',
        "public.child: 1 row, equal",
        "public.dropped: 1 row, equal",
        "public.keyed: 4 rows, equal",
        "  not compared, since the history lacks them: secret",
    ]

    db.sql("""UPDATE keyed SET v = NULL WHERE id = 1; UPDATE keyed SET id = 5 WHERE id = 2;
        INSERT INTO "Bag" VALUES ('x'); DROP TABLE dropped""")
    done = lake.run("verify", "Bag", "dropped", "keyed", "-d", db.dsn, status=1)
    assert [line.split(" at ")[0].strip() for line in done.stdout.splitlines()][:-1] == [
        *('public."Bag": differs', "1 row missing from the lake:", "v=x"),
        *("public.dropped: differs", "1 row only in the lake:", "id=1"),
        *("public.keyed: differs", "1 row missing from the lake:", "id=5"),
        *("1 row only in the lake:", "id=2", "1 row with other values:", "id=1"),
    ]
    assert "may be changes that are still on their way" in done.stderr
    assert "but this is" in lake.run("verify", "-d", create_database().dsn, status=1).stderr
    assert "cannot read" in lake.run("verify", "-d", f"{db.dsn} dbname=nope", status=1).stderr


def test_it_compares_at_one_position_while_the_source_changes(db, lake):
    lake.configure(f'{HISTORY}batch_interval = "100ms"\n')
    db.sql("CREATE TABLE t (id serial PRIMARY KEY)")
    lake.sync()
    where = ["-d", db.dsn, "--slot", db.name, "--log", lake.log]
    finished = threading.Event()

    def write():
        cursor = db.connect().cursor()
        while not finished.wait(0.02):
            cursor.execute("INSERT INTO t DEFAULT VALUES")

    db.sql("INSERT INTO t DEFAULT VALUES")
    writer = threading.Thread(target=write)
    with subprocess.Popen([CHANGELOG, "capture", *where]) as capture, lake.start() as sync:
        writer.start()
        try:
            wait_until(lambda: log_state(lake.log).has_writer, "capture to start")
            said = lake.run("verify", "-d", db.dsn).stdout
        finally:
            finished.set()
            writer.join()
            capture.terminate()
            sync.terminate()
    assert "equal" in said and not said.startswith("public.t: 0 rows")


@pytest.mark.parametrize(
    "case", ["odd-names", "zero-columns", "nan-infinity", "other-builtin-types", "domains"]
)
def test_awkward_tables(db, lake, case):
    lake.configure(rf"""{HISTORY}target_table = "{{source_schema}}_{{source_table}}"
        [table.public."it's, \"q\" \\ x"]
        rename_columns = {{ a = "small_a" }}""")
    lake.capture()
    db.psql(ROOT / "test" / "cases" / f"{case}.sql")
    lake.sync()
    assert "equal" in lake.run("verify", "-d", db.dsn).stdout


@pytest.mark.parametrize("scd", ["scd_type = 1", 'scd_type = 2\ntrack_columns = ["v"]'])
def test_dimensions_and_damage_to_the_lake(db, lake, scd):
    lake.configure(f"{HISTORY}{AUTO_CDC}{scd}")
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, v text, day date);
        INSERT INTO t VALUES (1, 'a', 'infinity'), (2, 'b', NULL)""")
    lake.sync()
    db.psql("UPDATE t SET v = 'c' WHERE id = 1; UPDATE t SET day = '2026-03-01' WHERE id = 2")
    lake.sync()
    assert "main.now.t: 2 rows, equal" in lake.run("verify", "-d", db.dsn).stdout

    lake.delta("now/t").update({"v": "'wrong'"}, predicate="id = 2")
    said = lake.run("verify", "-d", db.dsn, status=1).stdout
    assert "public.t: 2 rows, equal" in said
    assert said.endswith("of the history\n  1 row with other values:\n    id=2\n")

    lake.delta("cdc/t_changes").delete("id = 1")
    assert "missing from the lake:\n    id=1" in lake.run("verify", "-d", db.dsn, status=1).stdout
