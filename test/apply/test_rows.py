"""Net effects, and targets that hold other rows than they should."""

import random

import pytest

from capture.harness import numbered_table

LARGE = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) AS g)"


def counts(copy):
    [subscriber] = copy.status()["subscribers"]
    return subscriber["conflicts"], subscriber["tables_aside"]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_rows_may_trade_unique_values(db, copy, target, identity):
    table = "CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE, body text {})"
    target.sql(table.format(", own serial"))
    copy.sync(
        table.format(""),
        f"ALTER TABLE t REPLICA IDENTITY {identity}",
        f"INSERT INTO t SELECT g, 'e' || g, {LARGE} FROM generate_series(1, 4) AS g",
    )
    own = target.sql("SELECT own FROM t ORDER BY id")
    swap = (
        "UPDATE t SET {0} = {3} WHERE {0} = {1}; UPDATE t SET {0} = {1} WHERE {0} = {2}; "
        "UPDATE t SET {0} = {2} WHERE {0} = {3}"
    )
    assert "warning" not in copy.sync(swap.format("email", "'e1'", "'e2'", "'spare'"))
    assert "warning" not in copy.sync(swap.format("id", 3, 4, 0))
    copy.assert_equal("t", extra_columns=True)
    assert target.sql("SELECT own FROM t ORDER BY id") == [*own[:2], own[3], own[2]]


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE t (id int PRIMARY KEY, email text) PARTITION BY RANGE (id); "
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); "
        "CREATE TABLE rest PARTITION OF t DEFAULT; CREATE UNIQUE INDEX ON low (email)",
        "CREATE TABLE t (id int, email text, PRIMARY KEY (email) INCLUDE (id))",
        "CREATE TABLE t (id int, email text, own int DEFAULT 0, UNIQUE (email, own)) "
        "PARTITION BY LIST (own); CREATE TABLE rest PARTITION OF t DEFAULT",
    ],
    ids=["in-a-partition", "another-key", "without-the-key"],
)
def test_rows_may_trade_values_under_any_index(db, copy, target, schema):
    target.sql(schema)
    copy.sync(
        "CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    )
    assert "warning" not in copy.sync(
        "UPDATE t SET email = 'spare' WHERE id = 1; UPDATE t SET email = 'a' WHERE id = 2; "
        "UPDATE t SET email = 'b' WHERE id = 1"
    )
    assert target.sql("SELECT id, email FROM t ORDER BY id") == [(1, "b"), (2, "a")]


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
@pytest.mark.parametrize("seed", range(3))
def test_random_changes_to_few_rows(db, copy, target, key, seed):
    """With so few values, each batch is full of rows that meet again under another key."""
    chance = random.Random(seed)
    table = f"CREATE TABLE t (id int {key}, u int {'UNIQUE' if key else ''}, n numeric, j json)"
    target.sql(table)
    copy.sync(table, "ALTER TABLE t REPLICA IDENTITY " + ("DEFAULT" if key and seed else "FULL"))
    one = "WHERE ctid = (SELECT min(ctid) FROM t WHERE id = {})"
    for _ in range(4):
        steps = []
        for _ in range(60):
            a, b, c = (chance.randrange(7) for _ in range(3))
            step = chance.choice(
                [
                    f"INSERT INTO t VALUES ({a}, {b}, 1.{'0' * c}, '{{}}')",
                    f"DELETE FROM t {one.format(a)}",
                    f"UPDATE t SET id = {b} {one.format(a)}",
                    f"UPDATE t SET u = nullif({b}, 0) {one.format(a)}",
                    f"UPDATE t SET n = 1.{'0' * c} {one.format(a)}",
                    f"UPDATE t SET j = '[{c}]' {one.format(a)}",
                ]
            )
            steps.append(f"BEGIN {step}; EXCEPTION WHEN unique_violation THEN NULL; END;")
        assert "warning" not in copy.sync(f"DO $$ BEGIN {' '.join(steps)} END $$")
        copy.assert_equal()


def test_only_changed_columns_are_written(db, copy, target):
    copy.sync(
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int); ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES (1, 0, 0), (2, 0, 0)",
    )
    target.sql("UPDATE t SET a = 7, b = 7")
    copy.sync("UPDATE t SET a = 1 WHERE id = 1", "UPDATE t SET b = 2 WHERE id = 2")
    assert target.sql("TABLE t ORDER BY id") == [(1, 1, 7), (2, 7, 2)]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_the_source_wins_conflicts(db, copy, target, identity):
    numbered_table(db, "t", 5)
    copy.sync(f"ALTER TABLE t REPLICA IDENTITY {identity}")
    target.sql("DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (6, 'own'), (7, 'own')")
    said = copy.sync(
        "UPDATE t SET note = 'new' WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
        "INSERT INTO t VALUES (6, 'source')",
        "UPDATE t SET id = 7 WHERE id = 3",
    )
    assert "table public.t had 4 conflicts" in said
    copy.assert_equal()
    assert counts(copy) == (4, 0)
    assert target.value("SELECT conflicts FROM changelog.tables WHERE table_name = 't'") == 4


def test_a_missing_row_without_a_key_comes_back(db, copy, target):
    copy.sync("CREATE TABLE t (a int, p point); ALTER TABLE t REPLICA IDENTITY FULL")
    copy.sync("INSERT INTO t VALUES (1, '(1,1)'), (1, '(1,1)')")
    target.sql("DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t)")
    assert "had 1 conflict" in copy.sync("UPDATE t SET a = 2")
    copy.assert_equal()


def test_a_row_is_never_made_up(db, copy, target):
    copy.sync(
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
        f"ALTER TABLE t ALTER body SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, {LARGE})",
    )
    target.sql("DELETE FROM t")
    assert "the copy of table public.t is incomplete" in copy.sync("UPDATE t SET n = 1", status=1)
    assert target.sql("TABLE t") == []
    assert "incomplete" in copy.once(status=1)
    assert "incomplete" in copy.status()["problems"][0]
    copy.capture.resnapshot("t")
    copy.sync()
    copy.assert_equal()
    assert copy.status()["ok"]


def test_more_rows_than_it_holds(db, copy):
    copy.sync("CREATE TABLE t (id int PRIMARY KEY, body text)")
    copy.sync(
        "INSERT INTO t SELECT g, repeat(g::text, 400) FROM generate_series(1, 30000) AS g;"
        "UPDATE t SET id = -id WHERE id % 1000 = 0; DELETE FROM t WHERE id % 7 = 0"
    )
    copy.verify()


def test_verify_names_the_rows_that_differ(db, copy, target):
    numbered_table(db, "t", 4)
    copy.sync()
    target.sql("UPDATE t SET note = 'x' WHERE id = 1; UPDATE t SET id = 9 WHERE id = 2")
    db.sql(
        "DELETE FROM t WHERE id = 3; ALTER TABLE t ADD n int DEFAULT 1; UPDATE t SET n = "
        "2 WHERE id = 4"
    )
    said = copy.verify(status=1)
    assert "1 different, 1 missing from the target, 1 only in the target, 1 equal" in said
    assert "id=1: differs in note" in said


def test_long_runs_of_inserts_meet_other_changes(db, copy, target):
    copy.sync("CREATE TABLE a (id serial PRIMARY KEY, body text); CREATE TABLE b (n text)")
    target.sql("INSERT INTO a VALUES (9000, 'own')")
    into_a = "INSERT INTO a (body) SELECT repeat('a', 500) FROM generate_series(1, 4000)"
    into_b = "INSERT INTO b SELECT repeat('b', 500) FROM generate_series(1, 4000)"
    said = copy.sync(into_a, into_b, "DELETE FROM a WHERE id % 9 = 0", into_a, "TRUNCATE b", into_b)
    assert "warning" not in said
    assert "had 1 conflict" in copy.sync(into_a)
    copy.assert_equal()
    assert target.value("SELECT nextval('a_id_seq')") == 12001
