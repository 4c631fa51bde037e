"""The commands themselves, and their life beside a running apply."""

import json
import threading

import pytest

from support.programs import run, wait_until
from views.harness import COMMAND, REVENUE

OBJECTS = """SELECT relname::text FROM pg_class WHERE oid > 16383 AND relpersistence = 'p'
    UNION ALL SELECT proname FROM pg_proc WHERE oid > 16383
    UNION ALL SELECT tgname FROM pg_trigger ORDER BY 1"""


def test_as_a_user_runs_it(shop):
    def command(*words, **options):
        return run(COMMAND, *words, "-d", shop.target.name, env=shop.target.env, **options).stdout

    before = shop.target.sql(OBJECTS)
    command("create", "Revenue", "--file", "-", stdin=f"{REVENUE};".encode())
    shop.copy.sync("INSERT INTO orders VALUES (99, 3, 2)")
    [entry] = json.loads(command("list", "--format", "json"))
    assert (entry["name"], entry["mode"], entry["refreshes"]) == ("revenue", "differential", 1)
    assert command("list").splitlines()[1].split()[:4] == ["revenue", "differential", "fresh", "1"]
    assert command("verify", "revenue") == "revenue equals its query: 3 rows\n"
    explained = command("explain", "revenue")
    assert "public.customers: id, name\n" in explained and "INSERT INTO" in explained
    assert "ON public.orders USING btree (customer_id)" in explained
    command("drop", "revenue")
    assert shop.target.sql(OBJECTS) == before
    assert json.loads(command("list", "--format", "json")) == []


def test_an_index_stays_while_any_view_needs_it(shop):
    indexes = "SELECT count(*) FROM pg_indexes WHERE tablename = 'orders'"
    shop.create("other", "SELECT note FROM orders")
    before = shop.target.sql(OBJECTS)
    for name in "ab":
        shop.create(name, REVENUE)
    shop.run("drop", "a")
    assert shop.target.value(indexes) == 2
    shop.run("drop", "b")
    assert shop.target.sql(OBJECTS) == before


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT id,\n  nope FROM orders", 'column "nope" does not exist (line 2, column 3)'),
        ("SELEC 1", 'syntax error at or near "SELEC"'),
        ("SELECT id, id FROM orders", 'column "id" specified more than once'),
        ("SELECT 1 / (id - 7) AS n FROM orders", "division by zero"),
        ("SELECT 1; DROP TABLE orders", "must be one SELECT"),
        ("DELETE FROM orders", "must be one SELECT"),
        ("DELETE FROM orders RETURNING id", "syntax error"),
        (" \n", "the query is empty"),
    ],
)
def test_bad_sql_leaves_nothing_behind(shop, query, message):
    before = shop.target.sql(OBJECTS)
    assert message in shop.refusal(query)
    assert shop.target.sql(OBJECTS) == before
    shop.copy.assert_equal()


def test_names_and_databases_that_will_not_do(shop):
    def said(*words, **options):
        return shop.run(*words, status=1, **options).stderr

    assert '"orders" already exists' in said("create", "orders", "--query", "SELECT 1")
    assert "longer than" in said("create", "x" * 64, "--query", "SELECT 1")
    assert "no stream table orders" in said("drop", "orders")
    assert "is no target" in said("list", dsn=f"dbname={shop.source.name}")
    assert "cannot read" in said("create", "v", "--file", "/nonexistent")


@pytest.mark.parametrize(
    "name", ["my view", 'x"; DROP TABLE orders; --', "ä%s\x1b[2J", '"A.b"', "s.v"]
)
def test_a_name_stays_a_name(shop, name):
    shop.target.sql("CREATE SCHEMA s")
    shop.run("create", name, "--query", REVENUE)
    shop.copy.sync("DELETE FROM orders WHERE id = 1")
    assert list(shop.listed()) == [name.strip('"')]
    assert "\x1b" not in "".join(
        shop.run(*w).stdout for w in (["list"], ["verify", name], ["explain", name])
    )
    shop.run("drop", name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(shop, tmp_path, encoding):
    (tmp_path / "q.sql").write_bytes(
        "-- für\r\nSELECT 'é' AS e\r\nFROM orders;\r\n-- end".encode(encoding)
    )
    shop.run("create", "v", "--file", tmp_path / "q.sql")
    assert shop.target.sql("SELECT DISTINCT e FROM v") == [("é",)]


def test_verify_shows_a_difference_but_not_one_that_the_query_leaves_open(shop):
    def tamper(name, value):
        [(table, column)] = shop.target.sql(
            """SELECT table_name, column_name FROM information_schema.view_column_usage
            WHERE view_name = %s AND column_name !~ 'customer'""",
            name,
        )
        shop.target.sql(f"UPDATE changelog.{table} SET {column} = {value}")

    shop.create("total", "SELECT sum(id::float8) FROM orders")
    shop.create("one", "SELECT id FROM orders ORDER BY customer_id LIMIT 1")
    tamper("total", "820.0000000000001")
    tamper("one", "38")
    assert "but for the rounding of floats" in shop.run("verify", "total").stdout
    assert "but for rows that tie" in shop.run("verify", "one").stdout
    tamper("total", "821")
    tamper("one", "39")
    assert "too many  (821)" in shop.run("verify", "total", status=1).stdout
    assert "1 too many and 1 missing" in shop.run("verify", "one", status=1).stdout


def test_an_ordinary_owner_runs_apply_and_a_superuser_creates_the_view(views, owner):
    views.copy.flags += ["-d", f"{views.target.dsn} user={owner}"]
    views.copy.sync("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, k int)")
    views.create("a", "SELECT x.k, count(*) FROM t x JOIN t y USING (k) GROUP BY 1")
    views.create("b", "SELECT max(k) FROM t", dsn=f"user={owner}")
    views.sync("INSERT INTO t VALUES (1, 1), (2, 1)")
    assert views.counts("a") == (1, 0)


def test_views_come_and_go_while_apply_runs_and_is_killed(shop):
    shop.create("revenue", REVENUE)
    shop.copy.capture.follow()
    apply, done = shop.copy.start(), threading.Event()

    def write():
        cursor = shop.source.connect().cursor()
        for n in range(100, 1_000_000):
            cursor.execute(
                f"INSERT INTO orders VALUES ({n}, {n % 3 + 1}, 1);"
                f"DELETE FROM orders WHERE id = {n - 70}"
            )
            if done.wait(0.003):
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for n in range(6):
            shop.create(f"v{n}", f"SELECT customer_id, max(id) + {n} AS m FROM orders GROUP BY 1")
            wait_until(lambda n=n: shop.counts(f"v{n}")[0] > 1, "it is refreshed")
            for name in shop.queries:
                shop.run("verify", name)
            if n % 2:
                shop.run("drop", f"v{n - 1}")
                del shop.queries[f"v{n - 1}"]
            if n == 3:
                assert "warning" not in apply.said()
                apply.child.kill()
                apply.child.wait()
                apply = shop.copy.start()
    finally:
        done.set()
        writer.join()
    last = "SELECT max(id) FROM orders"
    apply.until(lambda: shop.target.sql(last) == shop.source.sql(last), "it has caught up")
    shop.assert_right()
    shop.assert_never_recomputed()
