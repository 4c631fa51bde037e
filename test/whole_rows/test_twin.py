"""The changes of a table whose rows capture keeps equal those of a twin under FULL."""

import random
import time

import pytest

from plugin.test_values import RANDOM_VALUES
from whole_rows.twins import LARGE

OPTIONS = [
    [],
    ["-o", "row-image=changed", "--catch-up-window", "0"],
    ["-o", "watch-columns=t(n)", "--catch-up-window", "64kB"],
    ["-o", "max-frame-size=1kB", "-o", "compression=none", "-o", "repeat-schemas=on"],
]


def some_write(chance):
    low = chance.randrange(40)
    rows = f"id IN (SELECT id FROM t ORDER BY id OFFSET {low % 9} LIMIT {chance.choice([1, 1, 9])})"
    word = chance.randrange(3)
    return chance.choice(
        [
            f"INSERT INTO t (id, n) VALUES ({low}, 1) ON CONFLICT DO NOTHING",
            f"INSERT INTO t (id, large) VALUES ({low}, {LARGE.format(word)}) ON CONFLICT "
            "DO NOTHING",
            f"UPDATE t SET n = {word} WHERE {rows}",
            f"UPDATE t SET note = nullif('{word}', '0') WHERE {rows}",
            f"UPDATE t SET note = note WHERE {rows}",
            f"UPDATE t SET large = {LARGE.format(word)} WHERE {rows}",
            f"UPDATE t SET id = {low} WHERE id = {low // 2} AND {low} NOT IN (SELECT id FROM t)",
            f"DELETE FROM t WHERE id = {low}",
            f"SAVEPOINT s; DELETE FROM t WHERE {rows}; ROLLBACK TO s",
        ]
    )


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_random_writes_and_kills(new_twins, seed):
    chance = random.Random(seed)
    twins = new_twins(*OPTIONS[seed]).begin()
    twins.sql("SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off")
    for _ in range(8):
        running = twins.capture.start()
        for _ in range(30):
            writes = [some_write(chance) for _ in range(chance.choice([1, 1, 4]))]
            twins.db.sql("BEGIN")
            twins.sql(";".join(writes))
            twins.db.sql("COMMIT")
        time.sleep(chance.random() / 20)
        running.kill()
    changes = twins.assert_equal()
    assert {change["op"] for change in changes} == {"insert", "update", "delete"}
    assert twins.reloads() == 1


def test_values_of_every_type(new_twins):
    twins = new_twins()
    names = ", ".join(f"c{index}" for index in range(len(RANDOM_VALUES)))
    columns = ", ".join(f"c{index} {name}" for index, name in enumerate(RANDOM_VALUES))
    values = ", ".join(RANDOM_VALUES.values())
    twins.sql(
        f"CREATE TABLE t (id int PRIMARY KEY, {columns}); FULLY(t); SELECT setseed(0.5);"
        f"INSERT INTO t SELECT g, {values} FROM generate_series(1, 200) AS g"
    )
    twins.capture.once()
    twins.sql(
        f"UPDATE t AS a SET ({names}) = (SELECT {names} FROM t WHERE id = a.id / 2);"
        "UPDATE t SET id = -id; DELETE FROM t"
    )
    assert len(twins.assert_equal()) == 600


MIGRATIONS = {
    "columns": [
        "ALTER TABLE t ADD a int DEFAULT 7, ADD b text",
        "ALTER TABLE t RENAME a TO c",
        "ALTER TABLE t DROP c",
        "ALTER TABLE t ADD c text DEFAULT 'again'",
        "ALTER TABLE t ALTER note TYPE text",
    ],
    "key": ["ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (note, id)"],
    "truncate": ["TRUNCATE t; INSERT INTO t SELECT generate_series(1, 20), 0"],
    "name": ["ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME TO t"],
    "drop": [
        "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, n int); FULLY(t)",
        "INSERT INTO t SELECT generate_series(1, 20), 0",
    ],
}


@pytest.mark.parametrize("name", MIGRATIONS)
def test_it_follows_ddl_without_a_reload(new_twins, name):
    twins = new_twins().begin()
    for number, statement in enumerate(MIGRATIONS[name]):
        twins.sql(statement)
        twins.capture.once()
        twins.sql(f"UPDATE t SET n = n + 1 WHERE id % 6 = {number}")
        twins.capture.once()
    twins.sql("DELETE FROM t")
    twins.assert_equal()
    assert twins.reloads() == 1


@pytest.mark.parametrize("change", ["ALTER n TYPE int USING n + 5", "ADD serial_id serial"])
def test_it_follows_a_rewrite(new_twins, change):
    twins = new_twins().begin()
    twins.sql(f"ALTER TABLE t {change}")
    if twins.is_stock:
        twins.capture.once()
    twins.sql("UPDATE t SET note = NULL")
    assert len(twins.assert_equal()) == 20


@pytest.mark.parametrize("flags", [[], ["-o", "partition-root=off"]])
def test_partitions(new_twins, flags):
    twins = new_twins(*flags)
    twins.sql(
        "CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); FULLY(low);"
        "CREATE TABLE high (note text, id int PRIMARY KEY); FULLY(high);"
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO high VALUES ('c', 11), ('d', 12)"
    )
    for statement in [
        "UPDATE t SET note = note || 1",
        "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
        "UPDATE t SET note = note || 2",
        "UPDATE t SET id = 13 WHERE id = 1",
        "TRUNCATE low; INSERT INTO t VALUES (2, 'e'); UPDATE t SET note = note || 3",
        "ALTER TABLE t DETACH PARTITION high",
        "DELETE FROM high",
    ]:
        twins.capture.once()
        twins.sql(statement)
    twins.assert_equal()


@pytest.mark.parametrize("flags", [[], ["-o", "watch-columns=t(n)"]])
def test_writes_during_a_reload_reach_the_store(twins, flags):
    twins.capture.flags += flags
    twins.begin()
    twins.capture.resnapshot("--no-wait", "kept.t")
    running = twins.capture.paused_after(1)
    twins.sql("UPDATE t SET note = 'meanwhile'; UPDATE t SET n = 1 WHERE id = 3")
    running.kill()
    twins.capture.once()
    assert twins.reloads() == 2
    twins.sql("UPDATE t SET n = 9")
    twins.capture.once()
    last = twins.changes("twin")[-20:]
    assert twins.changes("kept")[-20:] == last
    assert {change["before"]["note"] for change in last} == {"meanwhile"}
