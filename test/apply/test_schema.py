"""What apply creates, and how it follows DDL in its own tables and in those that it finds."""

import pytest

from apply.harness import Copy, copy_schema
from capture.harness import numbered_table

SHOP = """
CREATE SCHEMA sales;
CREATE TYPE sales.stage AS ENUM ('new', 'paid');
CREATE TABLE customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email text NOT NULL UNIQUE,
    shout text GENERATED ALWAYS AS (upper(email)) STORED, rank int UNIQUE DEFERRABLE);
CREATE TABLE sales.orders (id bigserial, day int, stage sales.stage,
    customer int REFERENCES customers ON DELETE CASCADE, PRIMARY KEY (id, day))
    PARTITION BY RANGE (day);
CREATE TABLE sales.early PARTITION OF sales.orders FOR VALUES FROM (0) TO (10);
CREATE TABLE sales.late PARTITION OF sales.orders FOR VALUES FROM (10) TO (20);
CREATE INDEX ON sales.orders (customer);
CREATE TABLE audit (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO public.audit VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT OR DELETE ON customers FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO customers (email, rank) VALUES ('a', 1), ('b', 2), ('c', 3);
INSERT INTO sales.orders (day, stage, customer)
    VALUES (1, 'new', 1), (11, 'paid', 2), (2, 'new', 3);
"""
MIGRATION = [
    "UPDATE customers SET rank = 3 - rank WHERE rank < 3",
    "INSERT INTO customers (email) VALUES ('d')",
    "UPDATE customers SET id = DEFAULT, email = 'e' WHERE email = 'd'",
    "DELETE FROM customers WHERE email = 'c'",
    "UPDATE sales.orders SET day = 12 WHERE day = 1",
    "ALTER TYPE sales.stage ADD VALUE 'sent' BEFORE 'paid'",
    "CREATE TABLE sales.later PARTITION OF sales.orders FOR VALUES FROM (20) TO (40) "
    "PARTITION BY LIST (day);"
    "CREATE TABLE sales.later_all PARTITION OF sales.later DEFAULT",
    "INSERT INTO sales.orders (day, stage) VALUES (21, 'sent'), (3, 'new')",
    "ALTER TABLE sales.orders ADD total numeric(6, 2) DEFAULT 1.5",
    "ALTER TABLE sales.orders ALTER total TYPE int USING total * 100",
    "ALTER TABLE customers ALTER email DROP NOT NULL; INSERT INTO customers (rank) VALUES (9)",
    "ALTER TYPE sales.stage RENAME VALUE 'new' TO 'open'",
    "ALTER TABLE sales.orders DETACH PARTITION sales.early",
    "ALTER TABLE sales.early RENAME day TO date; ALTER TABLE sales.early SET SCHEMA public",
    "TRUNCATE sales.late",
    "DROP TABLE sales.late",
]
KEYS = """SELECT pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid = %s::regclass AND contype = 'p'"""


@pytest.mark.parametrize("pace", ["each", "all"])
@pytest.mark.parametrize("start", ["empty", "dumped"])
@pytest.mark.parametrize("route", ["plugin", "triggers", "pgoutput"])
def test_a_shop(db, target, capture, new_hosted, route, start, pace):
    db.sql(SHOP)
    if start == "dumped":
        copy_schema(db, target)
    if route == "triggers":
        db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    copy = Copy(new_hosted(db) if route == "pgoutput" else capture, target)
    copy.sync()
    for statement in MIGRATION:
        db.sql(statement)
        if pace == "each":
            assert "warning" not in copy.sync(), statement
    assert "warning" not in copy.sync()
    copy.assert_equal()
    assert target.value("SELECT enum_range(NULL::sales.stage)::text") == "{open,sent,paid}"
    assert target.value("INSERT INTO customers (email) VALUES ('n') RETURNING id") == 7
    assert target.value("SELECT nextval('sales.orders_id_seq')") == 6


def test_types_of_every_kind_are_created(db, copy, target):
    copy.sync(
        """CREATE SCHEMA "a'b"; CREATE TYPE "a'b"."E""num" AS ENUM ('x''y', '', 'z\\');
        CREATE DOMAIN code AS varchar(5) CHECK (VALUE <> '');
        CREATE DOMAIN wrapped AS "a'b"."E""num";
        CREATE TYPE pair AS (c code, "e e" "a'b"."E""num"[]);
        CREATE TYPE words AS RANGE (subtype = text, collation = "C");
        CREATE TABLE t (k wrapped PRIMARY KEY, p pair[], w words, m words_multirange);
        INSERT INTO t VALUES ('', ARRAY[('a', '{z\\\\}')::pair], '[a,b)', '{[a,b)}'),
            ('z\\', NULL, NULL, NULL)"""
    )
    copy.sync("UPDATE t SET w = '[c,d]'", "DELETE FROM t WHERE p IS NULL")
    copy.assert_equal()
    copy.sync(
        'ALTER TYPE pair ADD ATTRIBUTE n words; ALTER TYPE pair RENAME ATTRIBUTE "e e" TO e',
        'ALTER TYPE pair RENAME TO triple; ALTER DOMAIN code SET SCHEMA "a\'b"',
    )
    copy.assert_equal()
    assert target.sql("SELECT p[1].e::text, p[1].n FROM t") == [('{"z\\\\"}', None)]
    copy.sync("DROP TABLE t; DROP TYPE triple")
    assert target.sql("SELECT typname FROM pg_type WHERE typname ~ 'triple|dropped'") == []


def test_a_backlog_with_labels_that_are_gone(db, copy):
    copy.sync(
        "CREATE TYPE e AS ENUM ('a'); CREATE TABLE kept (v e); CREATE TABLE other (n int)",
        "CREATE TABLE emptied (id int PRIMARY KEY, v e); CREATE TABLE narrowed (n int, v e)",
    )
    db.sql("INSERT INTO kept VALUES ('a'); INSERT INTO emptied VALUES (1, 'a')")
    db.sql("INSERT INTO narrowed VALUES (1, 'a'); ALTER TABLE narrowed DROP v")
    db.sql("TRUNCATE other; ALTER TABLE emptied ADD n int; DELETE FROM emptied")
    assert "warning" not in copy.sync("ALTER TYPE e RENAME VALUE 'a' TO 'b'")
    copy.assert_equal()


@pytest.mark.parametrize(
    ("before", "move"),
    [
        ("PARTITION OF m DEFAULT", "DETACH PARTITION t"),
        ("(LIKE m INCLUDING ALL)", "ATTACH PARTITION t DEFAULT"),
    ],
)
def test_rows_with_a_former_label_leave_their_table(db, copy, before, move):
    """The log shows the move only by the next change, which names another table."""
    copy.sync(
        "CREATE TYPE e AS ENUM ('old'); CREATE TABLE m (id int PRIMARY KEY, v e) "
        f"PARTITION BY RANGE (id); CREATE TABLE t {before}"
    )
    said = copy.sync(
        "INSERT INTO t VALUES (1, 'old')",
        f"ALTER TABLE m {move}",
        "INSERT INTO t VALUES (2, 'old')",
        "ALTER TYPE e RENAME VALUE 'old' TO 'new'",
    )
    assert "set aside" not in said
    copy.assert_equal()


def test_a_missing_extension_sets_one_table_aside(db, copy, target):
    numbered_table(db, "plain", 2)
    said = copy.sync(
        "CREATE EXTENSION citext; CREATE TABLE t (k citext PRIMARY KEY, n int)",
        "INSERT INTO t VALUES ('A', 1), ('b', 2)",
        status=1,
    )
    copy.assert_equal("plain")
    target.sql(said.split("run this there: ")[1].splitlines()[0])
    copy.sync("UPDATE t SET n = 3 WHERE k = 'a'")
    copy.assert_equal()


def test_keys_follow(db, copy, target):
    copy.sync("CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL); INSERT INTO t VALUES (1, 1)")
    assert target.sql(KEYS, "t") == [("PRIMARY KEY (a)",)]
    copy.sync(
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER a DROP NOT NULL, ADD PRIMARY KEY (b)",
        "INSERT INTO t VALUES (1, 2), (NULL, 3)",
    )
    assert target.sql(KEYS, "t") == [("PRIMARY KEY (b)",)]
    copy.assert_equal()


def test_tables_and_columns_swap_their_names(db, copy, target):
    copy.sync(
        "CREATE TABLE a (x int PRIMARY KEY, y int); CREATE TABLE b (n text)",
        "INSERT INTO a VALUES (1, 2); INSERT INTO b VALUES ('b')",
    )
    target.sql("CREATE INDEX mine ON a (y)")
    copy.sync(
        "ALTER TABLE a RENAME x TO z; ALTER TABLE a RENAME y TO x; ALTER TABLE a RENAME z TO y",
        "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b",
    )
    copy.assert_equal()
    assert target.value("SELECT pg_get_indexdef('mine'::regclass)").endswith("b USING btree (x)")


@pytest.mark.parametrize("ddl", ["DROP TABLE t", "ALTER TABLE t DROP note"])
def test_nothing_is_dropped_with_cascade(db, copy, target, ddl):
    numbered_table(db, "t", 2)
    numbered_table(db, "u", 2)
    copy.sync()
    target.sql("CREATE VIEW mine AS TABLE t; CREATE TABLE own (n int)")
    said = copy.sync(ddl, "DELETE FROM u WHERE id = 1", status=1)
    assert "table public.t is set aside" in said
    assert "view public.mine depends" in said
    assert len(target.sql("TABLE mine")) == 2
    copy.assert_equal("u")
    target.sql("DROP VIEW mine; DROP TABLE own")
    copy.once()
    copy.assert_equal()


def test_a_narrower_column_cuts_nothing(db, copy, target):
    target.sql("CREATE TABLE t (id bigint PRIMARY KEY, s varchar(3), n int)")
    copy.sync(
        "CREATE TABLE t (id int PRIMARY KEY, s text, n numeric)",
        "INSERT INTO t VALUES (1, 'abc', 1)",
    )
    assert "too long" in copy.sync("UPDATE t SET s = 'abcd'", status=1)
    target.sql("ALTER TABLE t ALTER s TYPE text")
    assert '"1.5"' in copy.sync("UPDATE t SET n = 1.5", status=1)
    target.sql("ALTER TABLE t ALTER n TYPE numeric")
    copy.once()
    assert target.sql("SELECT id, s, n::text FROM t") == [(1, "abcd", "1.5")]


def test_a_plain_table_goes_into_a_partitioned_one(db, copy, target):
    target.sql(
        "CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY HASH (id);"
        "CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (modulus 2, remainder 0);"
        "CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (modulus 2, remainder 1);"
        "INSERT INTO t VALUES (99, 'stale')"
    )
    numbered_table(db, "t", 9)
    copy.sync()
    copy.sync("UPDATE t SET id = id + 21", "DELETE FROM t WHERE id = 25")
    assert target.sql("TABLE t ORDER BY id") == db.sql("TABLE t ORDER BY id")


def test_sequences_advance(db, copy, target):
    copy.sync(
        "CREATE SEQUENCE invoices; CREATE SEQUENCE down INCREMENT -1; CREATE TABLE t (id "
        "serial PRIMARY KEY)",
        "SELECT setval('invoices', 40), setval('down', -7); INSERT INTO t DEFAULT VALUES",
    )
    target.sql("SELECT setval('invoices', 90)")
    copy.sync("SELECT nextval('invoices'), nextval('t_id_seq')")
    assert target.sql("SELECT nextval('invoices'), nextval('down')") == [(91, -8)]
    assert target.value("INSERT INTO t DEFAULT VALUES RETURNING id") == 3
    copy.sync("INSERT INTO t VALUES (500)")
    assert target.value("INSERT INTO t DEFAULT VALUES RETURNING id") == 501


def test_a_new_source_keeps_the_tables_of_the_target(db, copy, target, create_database):
    db.sql(SHOP)
    copy_schema(db, target)
    copy.sync()
    target.sql("CREATE VIEW mine AS SELECT stage FROM sales.orders")
    changes = "DELETE FROM customers WHERE email = 'a'; DROP TABLE audit CASCADE"
    copy.move_source(create_database(), changes)
    assert "warning" not in copy.once()
    copy.assert_equal()
    assert len(target.sql("TABLE mine")) == 2


def test_filters(db, copy, target):
    for name in "t", "other", "t_new":
        numbered_table(db, name, 2)
    copy.flags += ["--tables", "t", "--exclude-columns", "t(note)"]
    copy.sync()
    assert target.sql("TABLE t ORDER BY id") == [(1,), (2,)]
    assert target.value("SELECT to_regclass('other')") is None
    assert copy.verify().splitlines()[0] == "public.t: matches: 2 rows"
    swap = "ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t"
    assert "renamed into the subscriber's filters" in copy.sync(swap, status=1)
    copy.capture.resnapshot("t")
    copy.sync("INSERT INTO t VALUES (3)")
    assert target.sql("TABLE t ORDER BY id") == [(1,), (2,), (3,)]
    assert target.value("SELECT to_regclass('t_old')") is None


def test_an_empty_partition_moves_without_a_gap(db, copy):
    db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    copy.capture.flags += ["--repair", "off"]
    copy.sync("CREATE TABLE root (id int) PARTITION BY RANGE (id)")
    copy.sync("CREATE TABLE part PARTITION OF root DEFAULT")
    copy.sync("ALTER TABLE root DETACH PARTITION part")
    assert "warning" not in copy.sync("INSERT INTO part VALUES (1)")
    copy.assert_equal("part")
