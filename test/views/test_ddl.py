"""Stream tables follow renames and partitions. What breaks one holds up nothing else."""

import pytest

from support.programs import run
from views.harness import REVENUE


def causes(views):
    return {
        name: each["cause"] for name, each in views.listed().items() if each["state"] != "fresh"
    }


def problems(views):
    return str(views.copy.status()["problems"])


@pytest.mark.parametrize("mode", ["differential", "full"])
def test_renames_are_followed(shop, mode):
    shop.create("revenue", REVENUE, "--mode", mode)
    shop.source.sql(f"CREATE VIEW oracle AS {REVENUE}")
    shop.queries["revenue"] = "TABLE oracle"
    shop.sync(
        "INSERT INTO orders VALUES (50, 3, 5)",
        'CREATE SCHEMA "a b"; ALTER TABLE orders SET SCHEMA "a b"',
        'ALTER TABLE "a b".orders RENAME TO "Sales"',
        'ALTER TABLE "a b"."Sales" RENAME amount TO "%s"',
        "ALTER TABLE customers RENAME name TO x; ALTER TABLE customers RENAME phone TO name",
        'INSERT INTO "a b"."Sales" VALUES (51, 3, 6); UPDATE customers SET x = \'Al\' WHERE id = 1',
    )
    shop.sync('ALTER TABLE "a b"."Sales" DROP note, ADD extra int DEFAULT 1')
    assert shop.counts("revenue") == (1, int(mode == "full"))
    shop.target.sql("ALTER VIEW revenue RENAME TO income")
    shop.run("verify", "income")
    assert '"a b"."Sales": "%s", customer_id' in shop.run("explain", "income").stdout


@pytest.mark.parametrize("mode", ["differential", "full"])
@pytest.mark.parametrize(
    ("ddl", "cause", "cure"),
    [
        ("ALTER TABLE orders DROP amount", "column amount of public.orders was dropped",
         "ALTER TABLE orders ADD amount numeric(8,2) DEFAULT 2"),
        ("ALTER TABLE orders ALTER amount TYPE int", "was numeric(8,2), and is now integer",
         "ALTER TABLE orders ALTER amount TYPE numeric(8,2)"),
        ("DROP TABLE orders", "table public.orders was dropped",
         "CREATE TABLE orders AS SELECT 3.5::numeric(8,2) AS amount, 1 AS customer_id, 1 AS id"),
    ],
    ids=["column", "type", "table"],
)  # fmt: skip
def test_a_broken_view_holds_up_nothing_and_mends_itself(shop, mode, ddl, cause, cure):
    shop.create("revenue", REVENUE, "--mode", mode)
    shop.run("create", "best", "--query", "SELECT max(total) FROM revenue")
    shop.create("names", "SELECT name FROM customers")
    said = shop.copy.sync(
        "UPDATE orders SET amount = 1 WHERE id = 1", ddl, "UPDATE customers SET name = 'Z'"
    )
    assert cause in said and cause in problems(shop)
    assert cause in causes(shop)["revenue"] and "which is broken" in causes(shop)["best"]
    assert (
        cause in shop.run("list").stdout and cause in shop.run("verify", "revenue", status=1).stderr
    )
    shop.copy.assert_equal()
    shop.assert_right("names")

    shop.copy.sync(cure)
    assert (causes(shop), problems(shop)) == ({}, "[]")
    shop.sync("INSERT INTO orders (id, customer_id, amount) VALUES (77, 2, 7)")
    shop.run("verify", "best")


def test_the_others_go_on_by_their_changes_beside_a_lost_column(shop):
    shop.create("notes", "SELECT note FROM orders o JOIN customers c ON o.note = c.phone")
    shop.create("revenue", REVENUE)
    shop.copy.sync(
        "UPDATE orders SET amount = 1",
        "ALTER TABLE orders ALTER note TYPE int USING 1",
        "DELETE FROM orders WHERE id < 9",
    )
    shop.copy.sync("ALTER TABLE orders DROP note", "DELETE FROM orders WHERE id < 20")
    assert list(causes(shop)) == ["notes"]
    shop.assert_right("revenue")
    assert shop.counts("revenue") == (2, 0)
    shop.run("drop", "notes")
    shop.copy.once()
    assert problems(shop) == "[]"


def test_a_type_that_changes_and_comes_back_within_a_batch(shop):
    shop.create("revenue", REVENUE)
    retype = "ALTER TABLE orders ALTER amount TYPE {}; INSERT INTO orders VALUES ({}, 1, 1)".format
    shop.copy.sync(retype("numeric(8,0)", 50), retype("numeric(8,2)", 51))
    shop.assert_right()


def test_a_table_that_is_swapped_for_another(shop):
    shop.create("revenue", REVENUE)
    shop.copy.sync(
        "CREATE TABLE fresh (LIKE orders INCLUDING ALL); INSERT INTO fresh VALUES (1, 3, 9)"
    )
    shop.copy.sync("ALTER TABLE orders RENAME TO old; ALTER TABLE fresh RENAME TO orders")
    shop.copy.sync("DROP TABLE old")
    shop.sync("INSERT INTO orders VALUES (2, 3, 1)")
    shop.run("verify", "revenue")


def test_a_query_that_raises_an_error(shop):
    shop.create("shares", "SELECT id, 100 / amount AS share FROM orders")
    shop.create("revenue", REVENUE)
    assert "division by zero" in shop.copy.sync("UPDATE orders SET amount = 0 WHERE id = 1")
    assert causes(shop) == {"shares": "division by zero"} and "shares is broken" in problems(shop)
    shop.copy.assert_equal()
    shop.assert_right("revenue")
    shop.copy.sync("UPDATE orders SET amount = 4 WHERE id = 1")
    shop.assert_right()
    assert problems(shop) == "[]"


def test_an_error_that_only_the_delta_raises_breaks_nothing(shop):
    shop.create(
        "v",
        "SELECT id FROM orders JOIN customers USING (id) WHERE 1 / (amount - phone::int) <> 0",
    )
    said = shop.copy.sync(
        "UPDATE orders SET amount = 1 WHERE id = 1; UPDATE customers SET phone = 8 WHERE id = 1"
    )
    assert "was recomputed, because its delta failed: division by zero" in said
    shop.assert_right()


@pytest.mark.parametrize("is_dumped", [False, True])
def test_partitions_come_and_go(views, is_dumped):
    schema = """CREATE TABLE t (id int PRIMARY KEY, k int) PARTITION BY RANGE (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10)"""
    if is_dumped:
        views.target.sql(schema)
    views.copy.sync(schema, "INSERT INTO t SELECT g, g % 3 FROM generate_series(0, 9) AS g")
    views.create("v", "SELECT a.k, count(*) FROM t a JOIN t b USING (k) GROUP BY 1")
    views.sync(
        "CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (10) TO (20)",
        "INSERT INTO t VALUES (15, 1); UPDATE t SET id = 12 WHERE id = 2",
    )
    views.sync("UPDATE t SET k = 0 WHERE id = 15")
    assert views.counts("v") == (2, 0)
    assert views.target.value("SELECT count(*) FROM pg_indexes WHERE tablename = 't1'") == 2
    views.sync(
        "CREATE TABLE t2 (id int PRIMARY KEY, k int); INSERT INTO t2 VALUES (25, 1)",
        "ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (20) TO (30)",
    )
    views.sync("ALTER TABLE t DETACH PARTITION t0", "DELETE FROM t0 WHERE id < 5")
    views.sync("DROP TABLE t1")
    views.sync("TRUNCATE t")
    assert views.target.sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 't0'::regclass") == []


def test_an_ordinary_view_is_read_through(shop):
    for db in shop.source, shop.target:
        db.sql(f"CREATE VIEW revenue (who, total) AS {REVENUE}")
    shop.create("best", "SELECT who FROM revenue WHERE total = (SELECT max(total) FROM revenue)")
    shop.sync("INSERT INTO orders VALUES (99, 3, 9999)")
    shop.sync("UPDATE customers SET phone = '0'")
    assert shop.counts("best") == (1, 0)


def test_a_renamed_label(views):
    views.copy.sync("CREATE TYPE e AS ENUM ('a', 'b'); CREATE TABLE t (id int PRIMARY KEY, e e)")
    views.create("v", "SELECT e::text, count(*) FROM t GROUP BY 1")
    views.sync("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    views.sync("ALTER TYPE e RENAME VALUE 'a' TO 'c'")
    views.sync("DELETE FROM t WHERE id = 1")


def test_a_write_to_the_copy_is_noticed(shop):
    shop.create("revenue", REVENUE)
    shop.target.sql("DELETE FROM orders WHERE id < 5")
    shop.copy.once()
    shop.run("verify", "revenue")
    assert shop.counts("revenue") == (1, 1)


def test_a_dropped_trigger_or_index_is_restored(shop):
    shop.create("revenue", REVENUE)
    made = """SELECT format('DROP TRIGGER %I ON orders', tgname) FROM pg_trigger
        WHERE tgrelid = 'orders'::regclass UNION ALL
        SELECT 'DROP INDEX ' || indexname FROM pg_indexes WHERE indexname ~ '^changelog_view'"""
    statements = shop.target.sql(made)
    for (statement,) in statements:
        shop.target.sql(statement)
    shop.sync("DELETE FROM orders WHERE id < 5")
    assert len(shop.target.sql(made)) == len(statements) == 5


def test_a_target_that_is_restored_from_a_dump(shop, create_database):
    shop.copy.sync(
        "ALTER TABLE orders DROP customer_id, ADD customer_id int DEFAULT 1, ADD other int"
    )
    shop.create("revenue", REVENUE)
    restored, programs = create_database(), shop.target.server.bin
    restored.psql(run(programs / "pg_dump", env=shop.target.env).stdout)
    shop.target = shop.copy.target = restored
    shop.sync("UPDATE orders SET customer_id = 2 WHERE id < 9")
    shop.sync("UPDATE orders SET customer_id = 3 WHERE id < 3")
    assert shop.counts("revenue")[1] == 1
