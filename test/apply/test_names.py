"""Tables, types, sequences and indexes that take each other's names."""

import os
import random

import psycopg2
import pytest

from apply.harness import Copy, copy_schema

SEQUENCES = """SELECT c.oid::regclass::text, pg_sequence_last_value(c.oid)
    FROM pg_class AS c WHERE relkind = 'S'"""
DEFAULTS = """SELECT attrelid::regclass::text, attname, pg_get_expr(adbin, adrelid)
    FROM pg_attrdef JOIN pg_attribute ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid::regclass::text !~ '^changelog\\.' ORDER BY 1, 2"""

# The schema, and then the migration's transactions.
MIGRATIONS = {
    "schemas-swap": [
        """CREATE SCHEMA a; CREATE TYPE a.e AS ENUM ('x'); CREATE SEQUENCE a.s;
        CREATE TABLE a.t (id serial PRIMARY KEY, v a.e); INSERT INTO a.t (v) VALUES ('x');
        CREATE SCHEMA b; CREATE TYPE b.e AS ENUM ('y'); CREATE SEQUENCE b.s START 50;
        CREATE TABLE b.t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v b.e);
        INSERT INTO b.t (v) VALUES ('y'), ('y'); SELECT nextval('a.s'), nextval('b.s')""",
        "ALTER SCHEMA a RENAME TO c; ALTER SCHEMA b RENAME TO a; ALTER SCHEMA c RENAME TO b",
        "INSERT INTO a.t (v) VALUES ('y'); INSERT INTO b.t (v) VALUES ('x')",
    ],
    "a-table-is-renamed-with-its-sequence": [
        "CREATE TABLE users (id serial PRIMARY KEY); INSERT INTO users DEFAULT VALUES",
        """ALTER TABLE users RENAME TO people; ALTER SEQUENCE users_id_seq RENAME TO people_id_seq;
        CREATE TABLE users (id serial PRIMARY KEY); INSERT INTO users DEFAULT VALUES""",
        "DROP TABLE users; INSERT INTO people DEFAULT VALUES",
    ],
    "a-sequence-goes-to-a-new-table": [
        "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES",
        """CREATE TABLE next (LIKE t INCLUDING ALL); INSERT INTO next TABLE t;
        ALTER TABLE t RENAME TO old; ALTER TABLE next RENAME TO t;
        ALTER SEQUENCE t_id_seq OWNED BY t.id""",
        "DROP TABLE old; INSERT INTO t DEFAULT VALUES",
    ],
    "tables-take-the-names-of-others": [
        """CREATE SEQUENCE counter; CREATE TYPE stage AS (n int);
        CREATE TABLE t (id serial PRIMARY KEY, s stage); INSERT INTO t DEFAULT VALUES""",
        """DROP SEQUENCE counter; ALTER INDEX t_pkey RENAME TO key;
        ALTER SEQUENCE t_id_seq RENAME TO ids; ALTER TYPE stage RENAME TO step;
        INSERT INTO t DEFAULT VALUES; CREATE TABLE counter AS SELECT 1 AS n;
        CREATE TABLE t_pkey AS SELECT 2 AS n; CREATE TABLE t_id_seq AS SELECT 3 AS n;
        CREATE TABLE stage AS SELECT 4 AS n; INSERT INTO t DEFAULT VALUES""",
    ],
    "a-sequence-and-an-enum-share-a-name": [
        "CREATE TYPE e AS ENUM (); CREATE TABLE t (v e)",
        "CREATE SEQUENCE s; ALTER SEQUENCE s RENAME TO e",
    ],
    "types-are-made-anew": [
        """CREATE TYPE e AS ENUM ('a'); CREATE TYPE c AS (es e[]);
        CREATE TYPE r AS RANGE (subtype = int); CREATE TABLE t (c c, m r_multirange)""",
        """DROP TABLE t; DROP TYPE c, e, r; CREATE TYPE e AS ENUM ('b'); CREATE TYPE c AS (es e[]);
        CREATE TYPE r AS RANGE (subtype = date);
        CREATE TABLE t AS SELECT '({b})'::c, '{[2020-01-01,)}'::r_multirange""",
    ],
    "an-enum-replaces-a-table": [
        """CREATE TABLE status (id int PRIMARY KEY); INSERT INTO status VALUES (1);
        CREATE TABLE t (id int PRIMARY KEY, s int); INSERT INTO t VALUES (1, 1)""",
        """INSERT INTO status VALUES (2); DROP TABLE status; CREATE TYPE status AS ENUM ('1');
        ALTER TABLE t ALTER s TYPE status USING s::text::status""",
    ],
    "a-type-and-a-table-swap": [
        """CREATE TYPE b AS (n int); CREATE TABLE a (id int PRIMARY KEY, v b);
        INSERT INTO a VALUES (1, ROW(1))""",
        """INSERT INTO a VALUES (2, ROW(2)); ALTER TYPE b RENAME TO c; ALTER TABLE a RENAME TO b;
        ALTER TYPE c RENAME TO a; INSERT INTO b VALUES (3, ROW(3))""",
    ],
}


def assert_same(copy):
    copy.assert_equal()
    held = dict(copy.target.sql(SEQUENCES))
    for name, value in copy.source.sql(SEQUENCES):
        assert name in held and (held[name] or 0) >= (value or 0), name


@pytest.mark.parametrize(
    ("start", "route", "pace"), [("empty", "plugin", "each"), ("dump", "pgoutput", "all")]
)
@pytest.mark.parametrize("name", MIGRATIONS)
def test_migration(db, target, capture, new_hosted, name, start, route, pace):
    schema, *steps = MIGRATIONS[name]
    db.sql(schema)
    if start == "dump":
        copy_schema(db, target)
    copy = Copy(new_hosted(db) if route == "pgoutput" else capture, target)
    copy.migrate(steps, pace, assert_same)
    assert set(db.sql(DEFAULTS)) <= set(target.sql(DEFAULTS))


def test_a_default_keeps_to_a_sequence_that_is_renamed(db, copy, target):
    db.sql("CREATE SEQUENCE s; CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval('s'))")
    copy_schema(db, target)
    copy.sync("INSERT INTO t DEFAULT VALUES")
    copy.sync("CREATE SCHEMA far; ALTER SEQUENCE s RENAME TO n; ALTER SEQUENCE n SET SCHEMA far")
    copy.sync("SELECT nextval('far.n')")
    assert target.sql(SEQUENCES) == [("far.n", 2)]
    assert target.value("INSERT INTO t DEFAULT VALUES RETURNING id") == 3


def test_a_new_source_has_the_same_ids_for_other_sequences(start_server, new_capture, target):
    old, new = (start_server().create_database() for _ in range(2))
    for db, names in (old, "ab"), (new, "ba"):
        for name in names:
            db.sql(f"CREATE TABLE {name} (id serial PRIMARY KEY); CREATE SEQUENCE free_{name}")
        db.sql("SELECT setval('a_id_seq', 10), setval('free_a', 20), nextval('free_b')")
        db.sql("INSERT INTO b DEFAULT VALUES")
    assert old.value("SELECT 'free_a'::regclass::oid") == new.value(
        "SELECT 'free_b'::regclass::oid"
    )
    copy = Copy(new_capture(old), target)
    copy.sync()
    copy.source = copy.capture.db = new
    copy.capture.once("--new-source")
    assert "warning" not in copy.once()
    copy.assert_equal()
    for query in SEQUENCES, DEFAULTS:
        assert sorted(target.sql(query)) == sorted(new.sql(query))


def test_a_table_in_a_dump_gives_way_to_a_type(db, copy, target):
    schema, step = MIGRATIONS["an-enum-replaces-a-table"]
    db.sql(schema)
    copy_schema(db, target)
    copy.capture.once()
    assert "warning" not in copy.sync(step)
    copy.assert_equal()


@pytest.mark.parametrize("ddl", [False, True])
def test_a_new_table_has_the_name_of_an_empty_partition_in_a_dump(db, copy, target, ddl):
    db.sql("""CREATE TABLE m (id int, v oid) PARTITION BY RANGE (id);
        CREATE TABLE t PARTITION OF m DEFAULT""")
    copy_schema(db, target)
    if ddl:
        db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    copy.capture.once()
    assert "warning" not in copy.sync("DROP TABLE t; CREATE TABLE t AS SELECT 'text' AS v")
    copy.assert_equal()


def test_an_empty_table_that_the_log_never_shows_gives_way(db, copy, target):
    db.sql("CREATE TABLE t (id int); CREATE UNLOGGED TABLE scratch (v text)")
    copy_schema(db, target)
    copy.sync("INSERT INTO t VALUES (1)")
    target.sql("INSERT INTO scratch VALUES ('mine')")
    swap = "DROP TABLE scratch; ALTER TABLE t RENAME TO scratch"
    assert '"scratch" already exists' in copy.sync(swap, status=1)
    target.sql("DELETE FROM scratch")
    assert "empty table public.scratch becomes changelog_leftover_" in copy.once()
    copy.assert_equal("scratch")


@pytest.mark.parametrize("holder", ["SEQUENCE t", "VIEW t AS SELECT"])
def test_what_is_the_targets_own_keeps_its_name(db, copy, target, holder):
    target.sql(f"CREATE {holder}")
    said = copy.sync("CREATE TABLE t AS SELECT 1 AS n", status=1)
    assert '"t" is not a table; drop or rename it there' in said
    target.sql(f"DROP {holder.split()[0]} t")
    copy.once()
    copy.assert_equal()


def random_statement(pick):
    """Few names, so that they pass from one thing to another. The server refuses many."""
    names = ["a", "b", "c", "a_pkey", "a_id_seq"]
    schema, other_schema = pick(["public", "far"]), pick(["public", "far"])
    name, other = f"{schema}.{pick(names)}", f"{other_schema}.{pick(names)}"
    kind = pick(["TABLE", "TABLE", "SEQUENCE", "TYPE", "INDEX"])
    is_a_type = f"""DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_class
        WHERE reltype = '{other}'::regtype AND relkind = 'r'); END $$"""
    return pick(
        [
            f"CREATE TABLE {name} (id serial PRIMARY KEY); INSERT INTO {name} DEFAULT VALUES",
            f"CREATE SEQUENCE {name}; SELECT nextval('{name}')",
            f"CREATE TYPE {name} AS {pick(['ENUM ($$(1)$$)', '(n int)'])}",
            f"{is_a_type}; ALTER TABLE {name} ADD v {other}; UPDATE {name} SET v = '(1)'",
            f"INSERT INTO {name} DEFAULT VALUES",
            f"SELECT nextval('{name}')",
            *[f"ALTER {kind} {name} RENAME TO {pick(names)}"] * 4,
            *[f"ALTER {kind} {name} SET SCHEMA {other_schema}"] * 2,
            *[f"DROP {kind} {name} CASCADE"] * 4,
            """ALTER SCHEMA far RENAME TO passing; ALTER SCHEMA public RENAME TO far;
            ALTER SCHEMA passing RENAME TO public"""
            if pick(range(4)) == 0
            else "SELECT",
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("NAME_SEEDS", "2"))))
def test_random_names(db, target, capture, new_hosted, seed):
    chance = random.Random(seed)
    for each in db, target:
        each.sql("CREATE SCHEMA far")
    copy = Copy(new_hosted(db) if seed % 2 else capture, target)
    copy.sync()
    for _ in range(8):
        for _ in range(chance.choice([10, 30, 80])):
            try:
                db.sql(statement := random_statement(chance.choice))
                print(statement)
            except psycopg2.Error:
                continue
            if chance.random() < 0.1:
                print("-- capture")
                copy.capture.once()
        print("-- sync", copy.sync())
        assert_same(copy)
