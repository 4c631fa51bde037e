"""The work for a stream table follows the change."""

import pytest

from support.programs import wait_until

REVENUE = """SELECT name, sum(amount) AS total FROM orders JOIN customers c ON c.id = customer_id
    WHERE EXISTS (SELECT * FROM (SELECT * FROM customers) s WHERE s.id = c.id) GROUP BY name"""
ROWS = 20_000


@pytest.mark.parametrize("mode", ["differential", "full"])
def test_a_column_that_is_not_read_costs_nothing(shop, mode):
    query = REVENUE if mode == "differential" else REVENUE.replace("*", "id")
    shop.create("revenue", query, "--mode", mode)
    shop.create("phones", "SELECT phone FROM customers")
    shop.sync(
        "UPDATE customers SET phone = phone || '0'", "UPDATE orders SET note = 'x', amount = amount"
    )
    assert (shop.counts("revenue"), shop.counts("phones")) == ((0, 0), (1, 0))
    shop.sync("UPDATE customers SET name = 'Al' WHERE id = 1")
    assert (shop.counts("revenue"), shop.counts("phones")) == ((1, int(mode == "full")), (1, 0))


def test_a_view_on_a_view_rests_while_its_columns_do(shop):
    shop.create("revenue", REVENUE)
    shop.source.sql(f"CREATE VIEW revenue AS {REVENUE}")
    shop.create("best", "SELECT max(total) FROM revenue")
    shop.sync("UPDATE orders SET amount = 900 WHERE id = 1")
    shop.sync("INSERT INTO customers VALUES (4, 'Di')")
    assert (shop.counts("revenue"), shop.counts("best")) == ((2, 0), (1, 0))
    assert "best reads revenue" in shop.run("drop", "revenue", status=1).stderr


def test_a_large_change_recomputes_and_a_small_reload_does_not(shop):
    shop.create("revenue", REVENUE)
    shop.create("names", "SELECT count(DISTINCT name) FROM customers")
    shop.sync(f"INSERT INTO orders SELECT g, 3, 1 FROM generate_series(100, {ROWS}) AS g")
    assert (shop.counts("revenue"), shop.counts("names")) == ((1, 1), (0, 0))
    shop.copy.capture.resnapshot("customers")
    shop.sync()
    assert (shop.counts("revenue"), shop.counts("names")) == ((1, 1), (0, 0))
    shop.sync("UPDATE orders SET note = 'all of them'")
    shop.sync("TRUNCATE orders")
    assert shop.counts("revenue") == (2, 2)


QUERIES = [
    "SELECT b.k, sum(a.n), min(a.n), count(DISTINCT a.n) FROM a JOIN b ON a.b = b.id GROUP BY 1",
    "SELECT max(s), min(n), avg(n), count(DISTINCT s) FROM a",
    "SELECT b.k, count(a.id) FROM b LEFT JOIN a ON a.b = b.id GROUP BY 1",
    "SELECT a.id, b.k FROM a FULL JOIN b ON a.s = b.s",
    "SELECT id FROM a WHERE k IN (SELECT k FROM b) AND b NOT IN (SELECT id FROM b WHERE k > 0)",
    "SELECT id FROM b WHERE NOT EXISTS (SELECT FROM a WHERE a.b + 1 = b.id)",
    "SELECT id, (SELECT sum(n) FROM a WHERE a.b = b.id) FROM b",
    "SELECT id FROM a WHERE n > (SELECT avg(n) FROM a)",
    "SELECT k FROM a EXCEPT ALL SELECT k FROM b",
    "SELECT id, s FROM a ORDER BY s DESC, id LIMIT 5",
    "SELECT id, rank() OVER (PARTITION BY b ORDER BY n) FROM a",
]


def test_a_small_change_reads_few_rows(views):
    views.copy.sync(
        f"""CREATE TABLE a (id int PRIMARY KEY, b int, k int, n numeric, s text);
        CREATE TABLE b (id int PRIMARY KEY, k int, s text);
        INSERT INTO a SELECT g, g / 2, g % 3, g, 's' || g FROM generate_series(1, {ROWS}) AS g;
        INSERT INTO b SELECT g, g % 3, 's' || g FROM generate_series(1, {ROWS}) AS g"""
    )
    for number, query in enumerate(QUERIES):
        assert views.create(f"v{number}", query) == ""
    before = rows_read(views)
    views.copy.sync(
        f"DELETE FROM a WHERE id IN (1, 9999, {ROWS}); INSERT INTO a VALUES (0, 7, 1, 3.5, 's7')",
        "UPDATE b SET k = 0, s = 's9' WHERE id = 50; DELETE FROM b WHERE id = 51",
    )
    read = {table: rows - before[table] for table, rows in rows_read(views).items()}
    assert 0 < max(read.values()) < 1000, read
    for name in views.queries:
        views.run("verify", name)
    views.assert_never_recomputed()


def rows_read(views):
    """By table. A process reports its counts at the latest when it ends."""
    others = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND backend_type = 'client backend'"
    views.target.close()
    wait_until(lambda: not views.source.sql(others, views.target.name), "the target is idle")
    counts = """SELECT relname, seq_tup_read + (SELECT coalesce(sum(idx_tup_read), 0)
        FROM pg_stat_user_indexes AS i WHERE i.relid = t.relid) FROM pg_stat_user_tables AS t
        WHERE relname ~ '^(a|b|view_[0-9]+_.*)$' AND schemaname !~ '^pg_temp'"""
    return dict(views.target.sql(counts))


def test_work_beyond_the_change_is_announced(shop):
    said = shop.create("pairs", "SELECT count(*) FROM orders o JOIN customers c ON o.id <> c.id")
    assert "warning: a join has no equality" in said
    assert "a join has no equality" in shop.run("explain", "pairs").stdout
