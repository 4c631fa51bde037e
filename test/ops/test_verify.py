import random
import subprocess
import threading

import pytest

from ops.site import Site
from support.programs import CHANGELOG, run, wait_until

TOASTED = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)"
PARTITIONED = """
    CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE p2 (v text, id int NOT NULL);
    ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (10) TO (20);
    INSERT INTO p SELECT g, 'v' FROM generate_series(7, 12) g;
"""


def test_names_the_keys_that_differ(site, db):
    db.psql("""
        CREATE TABLE t (a int, b text, x numeric, y text, z text, PRIMARY KEY (a, b));
        CREATE TABLE same (id int PRIMARY KEY);
        INSERT INTO t SELECT g, 'k', 1.0, NULL, 'z' FROM generate_series(1, 5) g;
    """)
    site.lose(r"""
        UPDATE t SET x = 1.00, y = '' WHERE a = 1;
        DELETE FROM t WHERE a = 2;
        INSERT INTO t VALUES (9, E'\x1b[2J''\n');
    """)
    assert site.verify(status=1) == [
        "public.same: matches: 0 rows",
        "public.t: DIFFERS: 1 different, 1 missing from the log, 1 only in the log, 3 equal",
        "    a=1, b='k': differs in x, y",
        r"    a=9, b='\x1b[2J\'\n': missing from the log",
        "    a=2, b='k': only in the log",
    ]
    assert site.verify("t", "--max-keys=1", status=1)[1:] == [
        "    a=1, b='k': differs in x, y",
        "    and 2 more; --max-keys shows them",
    ]
    assert site.verify("same") == ["public.same: matches: 0 rows"]

    site.capture("--accept-gap")
    assert site.verify("t") == ["public.t: matches: 5 rows"]


def random_change(rng, table):
    row = f"n % 40 = {rng.randrange(40)}"
    fresh = "nextval('ids')"
    return rng.choice(
        [
            f"INSERT INTO {table} (id, n, big) VALUES ({fresh}, {rng.randrange(99)}, {TOASTED})",
            f"INSERT INTO {table} (id, n) SELECT {fresh}, g FROM generate_series(1, 30) g",
            f"UPDATE {table} SET n = n + 1 WHERE {row}",
            f"UPDATE {table} SET id = {fresh} WHERE {row}",
            f"UPDATE {table} SET big = CASE WHEN big IS NULL THEN {TOASTED} END WHERE {row}",
            f"DELETE FROM {table} WHERE {row}",
        ]
    )


def random_ddl(rng, table, number):
    return rng.choice(
        [
            f"ALTER TABLE {table} ADD c{number} int DEFAULT {number}",
            f"ALTER TABLE {table} ADD c{number} text",
            f"ALTER TABLE {table} ADD c{number} float DEFAULT random()",
            f"ALTER TABLE {table} ADD c{number} date; UPDATE {table} SET c{number} = now() "
            f"WHERE n < 9; ALTER TABLE {table} DROP c{number}",
            f"ALTER TABLE {table} ALTER n TYPE {rng.choice(['bigint', 'numeric'])}",
            f"TRUNCATE {table}{'_0' if table == 'parted' else ''}",
        ]
    )


@pytest.mark.parametrize(
    "option", ["row-image=full", "row-image=changed", "partition-root=off", "max-frame-size=1kB"]
)
def test_random_work_matches_and_a_lost_change_does_not(site, db, option):
    rng = random.Random(option)
    tables = ["plain", "whole", "keyless", "parted"]
    db.psql("""
        CREATE SEQUENCE ids;
        CREATE TABLE plain (id int PRIMARY KEY, n int, big text);
        CREATE TABLE whole (LIKE plain INCLUDING ALL);
        CREATE TABLE keyless (LIKE plain);
        CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY HASH (id);
        CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        ALTER TABLE whole REPLICA IDENTITY FULL;
        ALTER TABLE keyless REPLICA IDENTITY FULL;
    """)
    for stage in range(4):
        for step in range(120):
            table = rng.choice(tables)
            ddl = rng.random() < 0.06
            db.sql(
                random_ddl(rng, table, stage * 1000 + step) if ddl else random_change(rng, table)
            )
        if stage < 3:  # The last changes are only in the slot.
            site.capture(*(["-o", option] if stage == 0 else []))

    counted = tables if "root" not in option else [*tables[:3], "parted_0", "parted_1"]
    counts = {table: db.value(f"SELECT count(*) FROM {table}") for table in sorted(counted)}
    assert site.verify("--memory=8kB") == [
        f"public.{table}: matches: {count} row{'s' * (count != 1)}"
        for table, count in counts.items()
    ]

    victims = {
        row_id for (row_id,) in db.sql("SELECT id FROM plain ORDER BY md5(id::text) LIMIT 5")
    }
    site.lose(f"UPDATE plain SET big = 'other' WHERE id IN {tuple(victims)}")
    assert set(site.verify("plain", status=1)[1:]) == {
        f"    id={victim}: differs in big" for victim in victims
    }


@pytest.mark.parametrize("running", [True, False])
def test_one_position_under_concurrent_writes(site, db, running):
    db.psql("""
        CREATE TABLE t (id int PRIMARY KEY, n int);
        INSERT INTO t SELECT g, 0 FROM generate_series(1, 2000) g;
    """)
    site.capture()
    done = threading.Event()
    cursor = db.connect().cursor()

    def write():
        rng = random.Random(1)
        while not done.wait(0.001):
            cursor.execute("UPDATE t SET n = n + 1 WHERE id = %s", [rng.randint(1, 2000)])

    def verify_repeatedly():
        for _ in range(4):
            before = db.value("SELECT sum(n) FROM t")
            wait_until(lambda n=before: db.value("SELECT sum(n) FROM t") > n, "a write")
            assert site.verify() == ["public.t: matches: 2000 rows"]

    writer = threading.Thread(target=write)
    writer.start()
    try:
        if running:
            with site.capturing():
                verify_repeatedly()
        else:
            before = site.status()["slot"]["confirmed_lsn"]
            verify_repeatedly()
            assert site.status()["slot"]["confirmed_lsn"] == before
    finally:
        done.set()
        writer.join()
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    wait_until(lambda: db.sql(slots) == [(site.slot,)], "the temporary slots to go")


def test_counts_the_duplicates_of_a_keyless_table(site, db):
    db.psql("""
        CREATE TABLE t (a int, b text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT 1, NULL FROM generate_series(1, 4);
    """)
    delete_one = "DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t);"
    site.capture()
    db.sql(delete_one)
    assert site.verify() == ["public.t: matches: 3 rows"]
    site.lose(delete_one)
    assert site.verify(status=1)[1:] == ["    a=1, b=NULL: only in the log"]


def test_follows_a_table_through_new_keys_and_names(site, db):
    db.psql("""
        CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL, c text);
        INSERT INTO t SELECT g, -g, 'c' FROM generate_series(1, 50) g;
        CREATE TABLE gone AS SELECT 1 AS a;
    """)
    site.capture("-o", "row-image=changed")
    db.psql("""
        UPDATE t SET a = 99 WHERE a = 1;
        ALTER TABLE t DROP a, ADD PRIMARY KEY (b), ADD d text DEFAULT 'fill';
        UPDATE t SET b = 7 WHERE b = -1;
        DELETE FROM t WHERE b = -2;
        ALTER TABLE t RENAME c TO a;
        ALTER TABLE t RENAME TO "T 2";
        ALTER TABLE "T 2" ADD e int DEFAULT 5;
        DROP TABLE gone;
    """)
    assert site.verify() == [
        'public."T 2": matches: 49 rows',
        "public.gone: skipped: it has rows in the log, but was dropped or is no longer captured",
    ]


def test_partitions_that_leave_and_join(site, db):
    db.psql(PARTITIONED + "CREATE EXTENSION pg_changelog;")
    site.capture()
    db.psql("UPDATE p SET id = 15 WHERE id = 7; TRUNCATE p1; INSERT INTO p VALUES (1, 'x');")
    assert site.verify("p2") == ["public.p: matches: 5 rows"]

    # Without DDL in the stream, nothing tells a consumer that the partition's rows are gone.
    db.sql("DROP TABLE p1")
    assert site.verify(status=1)[1:] == ["    id=1 in public.p1: only in the log"]

    site.run("resnapshot", "p")
    db.psql("SELECT pg_changelog_enable_ddl(); DROP TABLE p2;")
    assert site.verify() == ["public.p: matches: 0 rows"]

    db.psql("""
        CREATE TABLE p3 (LIKE p INCLUDING ALL);
        INSERT INTO p3 VALUES (25, 'x');
        ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
    """)
    assert site.verify("p", status=1)[1:] == ["    id=25 in public.p3: missing from the log"]


def test_honours_the_options_of_the_log(site, db):
    db.psql(
        PARTITIONED
        + """
        CREATE TABLE users (id int PRIMARY KEY, name text, secret text);
        CREATE TABLE watched (id int PRIMARY KEY, status text, note text);
        CREATE TABLE ignored (id int);
        ALTER TABLE watched REPLICA IDENTITY FULL;
        INSERT INTO users VALUES (1, 'a', 'b');
        INSERT INTO watched VALUES (1, 'a', 'b');
        """
    )
    site.capture(
        "-otables=users, watched, p2",
        "-oexclude-columns=users(secret)",
        "-owatch-columns=watched(status)",
    )
    db.psql("UPDATE watched SET note = 'skipped'; INSERT INTO ignored VALUES (1);")
    site.lose("UPDATE users SET secret = 'other';")
    assert site.verify() == [
        "public.p: matches: 3 rows",
        "public.users: matches: 1 row",
        "public.watched: matches: 1 row, in the key and the watched columns only",
    ]
    db.sql("UPDATE watched SET status = 'lost'")
    db.sql("SELECT pg_replication_slot_advance(%s, %s)", site.slot, db.lsn())
    assert site.verify("watched", status=1)[1:] == ["    id=1: differs in status"]
    assert "public.ignored is not among" in site.run("verify", "ignored", status=1).stderr
    assert '"absent" does not exist' in site.run("verify", "absent", status=1).stderr


def test_follows_a_publication(site, db):
    limits = "(id, v) WHERE (id > 1)" if db.server.major >= 15 else ""
    db.psql(f"""
        CREATE TABLE t (id int PRIMARY KEY, v text, w text);
        CREATE TABLE other (id int);
        INSERT INTO t VALUES (1), (2), (3);
        CREATE PUBLICATION pub FOR TABLE t {limits} WITH (publish = 'insert, update');
    """)
    site.capture("-opublications=pub")
    db.sql("UPDATE t SET v = 'v', w = 'w'")
    assert site.verify() == [f"public.t: matches: {2 if limits else 3} rows"]
    db.sql("DELETE FROM t WHERE id = 3")
    failed = site.run("verify", status=1)
    assert "id=3: only in the log" in failed.stdout
    assert '"publications" may leave changes out' in failed.stderr


def test_says_what_it_could_not_check(site, db):
    role = f"{db.name}_verifier"
    db.psql(f"""
        CREATE EXTENSION pg_changelog;
        CREATE TABLE forgotten (id int PRIMARY KEY);
        CREATE TABLE hidden (id int PRIMARY KEY);
        CREATE TABLE nameless (a int);
        INSERT INTO forgotten VALUES (1);
        INSERT INTO nameless VALUES (1);
        CREATE ROLE {role} LOGIN REPLICATION;
        GRANT SELECT ON forgotten, nameless TO {role};
    """)
    site.capture()
    assert len(site.verify()) == 3
    db.psql("""
        UPDATE nameless SET a = 1;
        ALTER TABLE forgotten ADD v int DEFAULT 5;
        VACUUM FULL forgotten;
    """)
    assert site.verify("-U", role, status=1) == [
        "public.forgotten: NOT VERIFIED: 0 rows equal",
        "    the log lacks some values of 1 row, such as those of column v",
        "public.hidden: NOT VERIFIED",
        "    permission denied for table public.hidden",
        "public.nameless: NOT VERIFIED: 0 rows equal",
        "    public.nameless was not checked: it was changed without a replica identity, so the "
        "log does not say which rows were updated or deleted",
    ]
    site.run("resnapshot", "forgotten", "nameless")
    assert len(site.verify()) == 3


def test_a_log_without_its_beginning_proves_no_match(site, db):
    db.psql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1), (2);")
    site.capture("--no-snapshot")
    db.sql("UPDATE t SET v = 'v' WHERE id = 1")
    assert site.verify(status=1) == [
        "public.t: NOT VERIFIED: 1 row equal",
        "    the log lacks 1 row that may be older than it: it holds no snapshot of this table",
    ]

    site.run("resnapshot", "t")
    assert site.verify() == ["public.t: matches: 2 rows"]
    for _ in range(4):
        db.sql(f"UPDATE t SET v = {TOASTED} WHERE id = 1")
    site.capture("--segment-size=1kB", "--retain-size=1kB")
    assert site.verify(status=1)[1].endswith("retention has removed its beginning")


def test_a_table_that_is_truncated_meanwhile_is_not_verified(site, db):
    db.psql("""
        CREATE TABLE a AS SELECT g AS id FROM generate_series(1, 20000) g;
        CREATE TABLE b AS SELECT 1 AS id;
    """)
    site.lose("DELETE FROM a")
    # The keys of the first table fill the pipe, which holds verify before the second.
    argv = [CHANGELOG, "verify", "--log", site.log, "--max-keys=20000"]
    with subprocess.Popen(argv, env=db.env, stdout=subprocess.PIPE, text=True) as verify:
        assert verify.stdout.readline().startswith("public.a: DIFFERS")
        db.sql("TRUNCATE b")
        rest = verify.stdout.read()
    assert "public.b: NOT VERIFIED\n    table public.b was truncated" in rest


def test_without_its_slot_the_log_is_compared_as_it_stands(site, db):
    db.psql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);")
    site.capture()
    site.run("drop", "--yes")
    assert "is gone" in site.run("verify").stderr
    db.sql("INSERT INTO t VALUES (2)")
    assert site.verify(status=1)[1:] == ["    id=2: missing from the log"]


def test_memory_is_bounded_and_a_failed_temporary_file_is_no_match(site, db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT g AS id, md5(g::text) FROM generate_series(1, 300000) g")
    site.capture()
    # The rows take 27 MB. The limit is on all private, writable memory.
    limited = ["prlimit", "--data=20000000", CHANGELOG, "verify", "--log", site.log]
    assert "matches: 300000 rows" in run(*limited, "--memory=2MB", env=db.env).stdout

    failed = site.run("verify", "--memory=2MB", status=1, env={"TMPDIR": str(tmp_path / "none")})
    assert failed.stdout == ""
    assert "Set TMPDIR" in failed.stderr


def test_refuses_another_database_and_an_empty_one(site, create_database):
    site.capture()
    assert "no table" in site.run("verify", status=1).stderr
    other = Site(create_database(), site.log.parent)
    assert "is from database" in other.run("verify", status=1).stderr
