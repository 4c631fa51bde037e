"""Queries as people write them, and the values that are easy to get wrong."""

from pathlib import Path

import pytest

SETUP = """CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN code AS varchar(8) NOT NULL;
CREATE TABLE people (id int PRIMARY KEY, name varchar(20), "Team ""A"" %s" text, boss bigint,
    mood mood,
    code code, doc json, tags text[], born timestamptz, pay numeric, rate float8, grade char(2),
        pair pair);
CREATE TABLE events (person int, kind text COLLATE "C", amount numeric(6,2), big int8,
    took interval,
    facts jsonb, year int, cash money) PARTITION BY LIST (kind);
CREATE TABLE clicks PARTITION OF events FOR VALUES IN ('click');
CREATE TABLE others PARTITION OF events DEFAULT;
ALTER TABLE clicks REPLICA IDENTITY FULL;
ALTER TABLE others REPLICA IDENTITY FULL"""
PEOPLE = """INSERT INTO people SELECT g, 'p' || g % 5, nullif('t' || g % 3, 't0'), nullif(g / 3, 0),
    (enum_range(NULL::mood))[g % 4], 'c' || g % 2, json_build_object('k', g % 3), ARRAY['x',
        'y' || g % 2],
    '2026-01-01 00:00+00'::timestamptz + g * interval '7 h', round(g / 7.0, g % 4), g / 4.0,
        chr(65 + g % 2),
    ROW(nullif(g % 2, 0), NULL)::pair FROM generate_series({}, {}) AS g"""
EVENTS = """INSERT INTO events SELECT g % 9, (ARRAY['click', 'view', 'Buy'])[g % 4], g % 5 * 1.25,
    9223372036854775807 - g, g % 3 * interval '1 min', jsonb_build_object('n', g % 2), 2020 + g % 2,
    g::money FROM generate_series({}, {}) AS g"""
BATCHES = [
    [PEOPLE.format(13, 16), EVENTS.format(31, 40)],
    ["UPDATE people SET pay = pay + 0.001, boss = 2, name = 'z' WHERE id % 3 = 0"],
    ["DELETE FROM events WHERE person IN (1, 2)", "DELETE FROM people WHERE id % 3 = 0"],
    [
        "UPDATE events SET kind = 'click', year = 2022 WHERE person = 3",
        "UPDATE people SET rate = 1",
    ],
    ["UPDATE people SET name = NULL, mood = 'glad', born = born + '1 day' WHERE id < 5"],
    ["DELETE FROM people", "TRUNCATE events"],
    [PEOPLE.format(2, 4), EVENTS.format(2, 3)],
]

EVERYDAY = [
    (mode, query)
    for mode, part in zip(
        ("differential", "full"),
        Path(__file__).with_name("everyday.sql").read_text().split("\n-- full\n"),
        strict=True,
    )
    for query in f"{part}\n".split(";\n")
    if query.strip()
]


@pytest.mark.parametrize("half", [0, 1])
def test_everyday_queries(views, half):
    views.copy.sync(SETUP, PEOPLE.format(1, 12), EVENTS.format(1, 30))
    for number, (mode, query) in enumerate(EVERYDAY[half::2]):
        views.create(f"v{number}", query, "--mode", mode, dsn="options=-cTimeZone=UTC")
    views.assert_right()
    for batch in BATCHES:
        views.sync(*batch)
    views.assert_never_recomputed()
    for name in views.queries:
        views.run("verify", name)


def test_the_columns_are_the_querys(shop):
    shop.create("a", 'SELECT note::varchar(3) AS "A b", note COLLATE "C" AS c, amount FROM orders')
    shop.create(
        "b", "SELECT amount, sum(id), avg(id), max(note) FROM orders GROUP BY 1 ORDER BY count(*)"
    )
    shop.create("c", "SELECT amount FROM orders UNION SELECT amount FROM orders")
    shop.assert_same_columns()


def test_rows_come_in_the_querys_order(shop):
    shop.create("top", "SELECT id FROM orders ORDER BY amount DESC LIMIT 3")
    shop.sync("UPDATE orders SET amount = 59 WHERE id = 1")
    assert shop.target.sql("TABLE top") == [(40,), (1,), (39,)]


def test_numbers_print_as_if_the_departed_rows_had_never_been(views):
    views.copy.sync("CREATE TABLE t (id int PRIMARY KEY, k numeric, n numeric, f float8)")
    views.create("v", "SELECT k, sum(n) AS n, avg(n) AS mean, sum(f) AS f FROM t GROUP BY k")
    views.sync("INSERT INTO t VALUES (1, 1.0, 0.12345, 1e300)")
    views.copy.sync("INSERT INTO t VALUES (2, 1.00, 2, 0.1), (3, 1.00, 1.5, 0.2)")
    views.copy.sync("INSERT INTO t VALUES (4, 1, 'NaN', 'NaN'), (5, 1, '-Infinity', 'Infinity')")
    views.sync("DELETE FROM t WHERE id IN (1, 4, 5)")
    assert (
        views.target.value("SELECT v::text FROM v")
        == "(1.00,3.5,1.7500000000000000,0.30000000000000004)"
    )
    views.assert_never_recomputed()


def test_values_that_are_too_long_for_a_b_tree(views):
    long = "(SELECT string_agg(md5(g::text || {}), '') FROM generate_series(1, 400) AS g)".format
    views.copy.sync(
        "CREATE TABLE t (id int PRIMARY KEY, s text, j jsonb)", "INSERT INTO t VALUES (1, '8')"
    )
    views.create("joined", "SELECT a.id FROM t a JOIN t b ON a.s = b.s JOIN t c ON c.j = b.j")
    views.create("grouped", "SELECT s, count(*) FROM t GROUP BY s")
    views.create("ends", "SELECT min(s), max(s) FROM t")
    views.create("first", "SELECT id FROM t ORDER BY s, id LIMIT 2")
    views.sync(
        *(f"INSERT INTO t VALUES ({n}, {long(n % 3)}, to_jsonb({long(0)}))" for n in range(2, 8))
    )
    views.sync("DELETE FROM t WHERE id % 3 = 0")
    views.assert_never_recomputed()


def test_operators_of_an_extension_keep_their_meaning(views):
    for db in views.source, views.target:
        db.sql("CREATE EXTENSION citext")
    views.copy.sync(
        "CREATE TABLE t (id int PRIMARY KEY, mail citext); INSERT INTO t VALUES (1, 'A')"
    )
    views.create("v", "SELECT a.id, b.id AS other FROM t a JOIN t b USING (mail)")
    views.create("w", "SELECT id FROM t WHERE mail IN (SELECT mail FROM t WHERE id = 1)")
    views.sync("INSERT INTO t VALUES (2, 'a'), (3, 'b')")
    assert views.target.value("SELECT count(*) FROM v") == 5


def test_the_creators_time_zone_is_kept(views):
    views.copy.sync("CREATE TABLE t (at timestamptz PRIMARY KEY)")
    views.create("v", "SELECT at::date::text FROM t", dsn="options=-cTimeZone=Asia/Tokyo")
    views.copy.sync("INSERT INTO t VALUES ('2026-03-01 20:00+00')")
    assert views.target.sql("TABLE v") == [("2026-03-02",)]
    views.run("verify", "v")


REFUSALS = {
    "SELECT random() FROM orders": "random(), which is volatile",
    "SELECT id FROM orders WHERE now() > '2020-01-01'": "now(), which is not immutable",
    "SELECT current_date FROM orders": "CURRENT_DATE",
    "SELECT date 'Today' - id FROM orders": "the time 'Today'",
    "SELECT 'now'::text::timestamp FROM orders": "the time 'now'",
    "SELECT ctid FROM orders": "a system column",
    "SELECT to_jsonb(o) FROM orders o": "a whole row",
    "SELECT id FROM orders TABLESAMPLE SYSTEM (5)": "TABLESAMPLE",
    "SELECT id FROM orders FOR UPDATE": "FOR UPDATE",
    "SELECT relname FROM pg_class": "a system catalog",
    "SELECT * FROM own": "own, which is no table that changelog apply keeps",
}
ONLY_IN_FULL = {
    "WITH RECURSIVE r AS (SELECT id FROM orders UNION TABLE r) TABLE r": "WITH RECURSIVE",
    "SELECT count(*) FROM orders GROUP BY CUBE (id)": "CUBE",
    "SELECT rank() OVER (ORDER BY id) FROM orders": "rank without PARTITION BY",
    "SELECT string_agg(note, ',') FROM orders": "string_agg without ORDER BY",
    "SELECT id FROM orders ORDER BY 1 OFFSET 2": "OFFSET without LIMIT",
    "SELECT id FROM orders ORDER BY 1 LIMIT (SELECT count(*) FROM customers)": "no constant",
    "SELECT g FROM orders, generate_series(1, 2) g": "a function in FROM",
    "SELECT ARRAY(SELECT id FROM orders ORDER BY 1)": "ARRAY(SELECT",
    "SELECT (SELECT max(o.id) FROM customers LIMIT 1) FROM orders o": "of an outer query",
}


def test_refusals_name_the_construct(shop):
    shop.target.sql("CREATE TABLE own (id int)")
    for query, reason in REFUSALS.items():
        for mode in "differential", "full":
            assert reason in shop.refusal(query, "--mode", mode), query
    for number, (query, reason) in enumerate(ONLY_IN_FULL.items()):
        said = shop.refusal(query)
        assert reason in said and "--mode full" in said, query
        shop.create(f"v{number}", query, "--mode", "full")
    shop.sync("DELETE FROM orders WHERE id > 30")
    assert {each["mode"] for each in shop.listed().values()} == {"full"}
