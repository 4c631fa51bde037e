"""Tables on which a snapshot could go on trying for ever."""

import threading
from contextlib import contextmanager

import pytest

from support.programs import CHANGELOG, run

PARTITIONED = """
    CREATE {} TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE old PARTITION OF p FOR VALUES FROM (0) TO (100000);
    CREATE TABLE staging PARTITION OF p FOR VALUES FROM (-1000) TO (0);
    INSERT INTO p SELECT generate_series(-5, 70000)
"""


def assert_verified(capture):
    done = run(CHANGELOG, "verify", "--log", capture.log, env=capture.db.env)
    assert "public.p: matches" in done.stdout


def test_unlogged_root(db, capture):
    # From 18 on, a partitioned table cannot be unlogged.
    db.sql(PARTITIONED.format("UNLOGGED" if db.server.major < 18 else ""))
    assert "trying again" not in capture.once()
    capture.assert_matches("p")


def test_only_a_partition_has_its_inserts_published(db, capture):
    db.sql(PARTITIONED.format(""))
    db.sql("CREATE PUBLICATION a FOR TABLE p WITH (publish = 'delete')")
    db.sql("CREATE PUBLICATION b FOR TABLE staging")
    assert "trying again" not in capture.once("-o", "publications=a,b")
    changes = capture.changes()
    assert [each["op"] for each in changes] == ["truncate"] + ["snapshot"] * 5
    assert {each["partition"]["table"] for each in changes} == {"staging"}


@contextmanager
def repeating(db, statements):
    cursor = db.connect().cursor()
    done = threading.Event()

    def repeat():
        while not done.is_set():
            for statement in statements:
                cursor.execute(statement)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize(
    "statements",
    [
        ["TRUNCATE staging; INSERT INTO p SELECT generate_series(-9, -1)"],
        ["VACUUM FULL staging", "UPDATE staging SET id = -1001 - id"],
        [
            "DROP TABLE IF EXISTS brief; "
            "CREATE TABLE brief PARTITION OF p FOR VALUES FROM (-2000) TO (-1000)"
        ],
    ],
    ids=["truncated", "rewritten", "dropped"],
)
def test_a_partition_that_never_keeps_its_storage(db, capture, statements):
    db.sql(PARTITIONED.format(""))
    with repeating(db, statements):
        said = capture.once("--jobs", "2")
    assert said.count("note: copying") <= 3
    assert_verified(capture)
