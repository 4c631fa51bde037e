"""`--format sql`, replayed through psql on a copy whose settings are all unhelpful."""

import pytest

from support.programs import ROOT, changelog, run

UNHELPFUL = {
    "PGCLIENTENCODING": "LATIN1",
    "PGOPTIONS": "-c standard_conforming_strings=off -c backslash_quote=off -c array_nulls=off "
    "-c search_path= -c DateStyle=German -c TimeZone=Asia/Tokyo -c IntervalStyle=sql_standard "
    "-c extra_float_digits=-5 -c bytea_output=escape -c xmloption=document",
}

# Left out are the scripts that reshape a table between its rows, and those without old rows.
CASES = """1600-columns arrays bytea-and-text change-order copy-shared-position dates-infinite-bc
    domains generated-columns integer-float-limits intervals logical-messages
    many-rows-extremes money nan-infinity numeric-huge odd-names other-builtin-types
    partition-column-order partition-row-move primary-key-update ranges rewrite-alter-type
    setting-bytea-output setting-datestyle-timezone setting-float-digits toast-unchanged-default
    toast-unchanged-full toast-with-key-change truncate-cascade unlogged-and-empty"""

SCRIPTS = {
    "quoting": r"""
        CREATE TABLE "a"":x\" (U&"k\000A\005C!" text PRIMARY KEY, "select" text);
        INSERT INTO "a"":x\" VALUES ('\', ''''), (E'\n\\! echo\n', ':USER :''USER'' `id`'),
            ('表\''; --', E'$$ /* \001f \r'), ('\.', U&'\009B\202E');
        UPDATE "a"":x\" SET "select" = "select" || '\';
        SELECT pg_logical_emit_message(true, E'\nDROP SCHEMA public CASCADE;', E'\r\\q\n''');""",
    "look-alike rows": """
        CREATE TYPE pair AS (a int, b int);
        CREATE TABLE t (tag int, n numeric, f float8, r real, i interval, c bpchar, j json,
                        p point, ip inet, pr pair, x xml, s text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t (n) VALUES (1.0), (1.00), (1.00), (1.00);
        INSERT INTO t (f, r) VALUES (0, 0.1), ('-0', 0.1), ('NaN', 'NaN');
        INSERT INTO t (i) VALUES ('1 mon'), ('30 days'), ('-1 day +2 hours');
        INSERT INTO t (c) VALUES ('a'), ('a ');
        INSERT INTO t (j, p, ip, x) VALUES ('{ }', '(0.30000000000000004,1)', '10.0.0.1', 'a<b/>');
        INSERT INTO t (pr, s) VALUES ('(,)', NULL), (NULL, NULL), (NULL, '');
        DELETE FROM t WHERE ctid = (SELECT max(ctid) FROM t WHERE n = 1);
        UPDATE t SET tag = 1 WHERE ctid = (SELECT max(ctid) FROM t WHERE n = 1);
        UPDATE t SET tag = 2 WHERE f::text IN ('-0', 'NaN') OR i::text ~ 'day' OR j IS NOT NULL
            OR octet_length(c) = 2 OR s = '';
        UPDATE t SET tag = 3 WHERE t::text = '(,,,,,,,,,,,)';
        UPDATE t SET tag = tag;""",
    "odd keys": """
        CREATE TYPE e AS ENUM ('a', 'b'); CREATE DOMAIN d AS e;
        CREATE TABLE t (d d, r regclass, f real, b bit(2), a int[], v int,
                        PRIMARY KEY (d, r, f, b, a));
        INSERT INTO t VALUES ('a', 't', 0.1, '10', '{1}', 0), ('b', 't', 0.1, '10', '{1}', 0);
        UPDATE t SET v = 1 WHERE d::e = 'b';""",
    "deferrable key": """
        CREATE TABLE t (id numeric PRIMARY KEY DEFERRABLE, v text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 'a'), (2, 'b'); UPDATE t SET id = 3 - id;""",
    "identity": """
        CREATE TABLE k (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, big text);
        CREATE TABLE n (id int PRIMARY KEY, s int GENERATED ALWAYS AS IDENTITY UNIQUE, v date);
        CREATE TABLE f (s int GENERATED ALWAYS AS IDENTITY, v text);
        ALTER TABLE k ALTER big SET STORAGE EXTERNAL; ALTER TABLE f REPLICA IDENTITY FULL;
        INSERT INTO k (big) VALUES (repeat('x', 9000)); UPDATE k SET id = DEFAULT;
        INSERT INTO n (id) VALUES (1), (2), (3); UPDATE n SET v = '2020-01-02';
        UPDATE n SET s = DEFAULT, v = NULL WHERE id = 2; UPDATE n SET id = 4 WHERE id = 3;
        INSERT INTO f (v) VALUES ('a'); UPDATE f SET s = DEFAULT; UPDATE f SET v = 'b';""",
    "zero columns": """
        CREATE TABLE z (); ALTER TABLE z REPLICA IDENTITY FULL;
        INSERT INTO z SELECT FROM generate_series(1, 3);
        DELETE FROM z WHERE ctid = (SELECT min(ctid) FROM z);""",
    "inheritance": """
        CREATE TABLE up (id int PRIMARY KEY, v int); CREATE TABLE down () INHERITS (up);
        INSERT INTO up VALUES (1, 0), (2, 0); INSERT INTO down VALUES (1, 0), (2, 0);
        UPDATE ONLY up SET v = 1; DELETE FROM ONLY up WHERE id = 2; TRUNCATE ONLY up;""",
    "partitions": """
        CREATE TABLE p (id int, side int) PARTITION BY LIST (side);
        CREATE TABLE p1 PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (1);
        CREATE TABLE p2 PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (2);
        CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3);
        INSERT INTO p VALUES (9, 1), (9, 3); TRUNCATE p;
        INSERT INTO p VALUES (1, 1), (1, 2), (1, 3); DELETE FROM p1; TRUNCATE p3;""",
    "triggers and a reload": """
        CREATE TABLE parent (id int PRIMARY KEY, n bigint);
        CREATE TABLE child (id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE);
        CREATE TABLE audit (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO public.audit VALUES (NEW.id); RETURN NEW; END';
        CREATE TRIGGER note AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION note();
        INSERT INTO parent VALUES (1, 1), (2, 2); INSERT INTO child VALUES (1), (2);
        DELETE FROM parent WHERE id = 1;
        ALTER TABLE parent ALTER n TYPE bigint USING n * 100;""",
}


def contents(db):
    tables = db.sql("""SELECT oid::regclass::text FROM pg_class
                       WHERE relkind = 'r' AND relpersistence = 'p' AND oid >= 16384""")
    query = "SELECT convert_to(whole::text, getdatabaseencoding()) FROM ONLY {} whole"
    return {name: sorted(bytes(row) for (row,) in db.sql(query.format(name))) for (name,) in tables}


def copy_schema(source, copy):
    schema = run(source.server.bin / "pg_dump", "--schema-only", env=source.env).stdout
    run(copy.server.bin / "psql", "-Xq1", "-f-", stdin=as_bytes(schema), env=copy.env)


def as_bytes(text):
    return text.encode(errors="surrogateescape")


def replay(script, copy, status=0):
    env = {**copy.env, **UNHELPFUL}
    return run(copy.server.bin / "psql", "-Xq", stdin=as_bytes(script), env=env, status=status)


@pytest.fixture
def check_replay(create_database, tmp_path):
    def check(script, *options, flags=(), encoding="UTF8"):
        source, copy = create_database(encoding), create_database(encoding)
        slot = source.create_slot()
        source.psql(script)
        expected = contents(source)
        copy_schema(source, copy)
        file = slot.receive(tmp_path / "changes.bin", *options)
        assert replay(changelog("cat", file, "-F", "sql", *flags).stdout, copy).stderr == ""
        assert expected and contents(copy) == expected

    return check


@pytest.mark.parametrize("case", CASES.split())
def test_case(check_replay, case):
    check_replay(ROOT / "test" / "cases" / f"{case}.sql")


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(check_replay, name):
    check_replay(SCRIPTS[name])


def test_changed_row_image(check_replay):
    keyed = """CREATE TABLE t (id int PRIMARY KEY, a int, b int);
               ALTER TABLE t REPLICA IDENTITY FULL;
               INSERT INTO t VALUES (1, 2, 3), (4, 5, 6); UPDATE t SET a = NULL;
               UPDATE t SET id = 7 WHERE id = 1; DELETE FROM t WHERE id = 4;"""
    check_replay(keyed + SCRIPTS["identity"] + SCRIPTS["zero columns"], "row-image=changed")


def test_partitions_under_their_own_names(check_replay):
    check_replay(SCRIPTS["partitions"], "partition-root=off")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_encodings(check_replay, encoding):
    check_replay(
        r"""CREATE TABLE "café" (s text, n int); ALTER TABLE "café" REPLICA IDENTITY FULL;
            INSERT INTO "café" VALUES ('été', 1), (E'a\xff\xfeb''\\', 2);
            UPDATE "café" SET n = n + 2;""",
        encoding=encoding,
    )


def test_with_triggers_defers_constraints(check_replay):
    truncate = "BEGIN; UPDATE t SET id = 3 - id; TRUNCATE t; INSERT INTO t VALUES (5); COMMIT;"
    check_replay(SCRIPTS["deferrable key"] + truncate, flags=["--with-triggers"])


@pytest.mark.parametrize("statement", ["UPDATE t SET id = 3", "DELETE FROM t"])
@pytest.mark.parametrize("key", ["", "PRIMARY KEY DEFERRABLE"])
def test_unknown_old_row_stops_the_replay(db, record, create_database, statement, key):
    file = record(f"""CREATE TABLE t (id int {key}); INSERT INTO t VALUES (1);
                      BEGIN; INSERT INTO t VALUES (2); {statement} WHERE id = 1; COMMIT;""")
    done = changelog("cat", file, "-F", "sql", status=1)
    assert "old row is unknown" in done.stderr
    assert "ALTER TABLE public.t REPLICA IDENTITY FULL" in done.stderr
    copy = create_database()
    copy_schema(db, copy)
    replay(done.stdout, copy)
    assert copy.sql("TABLE t") == [(1,)]


def test_psql_stops_at_the_first_failure(shop, db):
    db.sql("CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric)")
    assert "users" in replay(changelog("cat", shop, "-F", "sql").stdout, db, status=3).stderr
    assert db.sql("SELECT status FROM orders ORDER BY id") == [("paid",), ("new",)]


def replay_on(copy, script):
    psql = [copy.server.bin / "psql", "-Xq"]
    return run(*psql, stdin=script.encode(), env=copy.env | UNHELPFUL).stderr


def test_a_rename_is_replayed_at_the_next_change(db, create_database, tmp_path):
    copy = create_database()
    for each in (db, copy):
        each.sql("CREATE SCHEMA s; CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES (1), (2)")
    db.sql('ALTER TABLE t SET SCHEMA s; ALTER TABLE s.t RENAME TO "u\\\':x"')
    db.sql('DELETE FROM s."u\\\':x" WHERE id = 1')
    script = changelog("cat", slot.receive(tmp_path / "changes.bin"), "-F", "sql").stdout
    assert replay_on(copy, script) == ""
    assert copy.sql('TABLE s."u\\\':x"') == [(2,)]


def test_updates_of_rows_that_the_copy_lacks(db, create_database, tmp_path):
    copy = create_database()
    for each in (db, copy):
        each.sql("""CREATE TABLE same (id int PRIMARY KEY); ALTER TABLE same REPLICA IDENTITY FULL;
            CREATE TABLE own (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text);
            CREATE TABLE "it's\\" (id int PRIMARY KEY, n int, big text);
            ALTER TABLE "it's\\" ALTER big SET STORAGE EXTERNAL""")
    db.sql("""INSERT INTO same VALUES (1); INSERT INTO own (v) VALUES ('a'), ('b');
        INSERT INTO "it's\\" VALUES (1, 0, repeat('x', 9000))""")
    slot = db.create_slot()
    db.sql("""UPDATE same SET id = id; UPDATE own SET id = DEFAULT WHERE v = 'a';
        UPDATE own SET v = 'c' WHERE v = 'b'; UPDATE "it's\\" SET n = 1""")
    script = changelog("cat", slot.receive(tmp_path / "changes.bin"), "-F", "sql").stdout
    said = replay_on(copy, script)
    assert said.startswith("warning: the copy lacks an updated row of public.\"it's")
    assert said.endswith("does not give its column big\n")
    for query in ("TABLE same", "TABLE own ORDER BY 1"):
        assert copy.sql(query) == db.sql(query)
    assert copy.sql('TABLE "it\'s\\"') == []


def test_unwatched_columns_identify_no_row(db, create_database, tmp_path):
    copy = create_database()
    for each in (db, copy):
        each.sql("CREATE TABLE t (n int, other int); ALTER TABLE t REPLICA IDENTITY FULL")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES (1, 0); UPDATE t SET other = 5; UPDATE t SET n = 2")
    stream = slot.receive(tmp_path / "changes.bin")
    replay_on(copy, changelog("cat", stream, "-F", "sql", "--watch-columns", "t(n)").stdout)
    assert copy.sql("SELECT n FROM t") == [(2,)]
