"""A large load into an empty table builds the key afterwards, where nobody can tell."""

import pytest

TABLE = 'CREATE TABLE t (id int CONSTRAINT "its key" PRIMARY KEY, body text)'
LOAD = "INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 4000) AS g"
INDEX = (
    "SELECT indexrelid, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 't'::regclass"
)


@pytest.fixture
def empty(copy, target):
    target.sql(TABLE)
    copy.sync(TABLE)


def test_the_key_is_built_after_the_first_rows_only(empty, copy, target):
    [(first, definition)] = target.sql(INDEX)
    copy.sync(LOAD, "UPDATE t SET body = 'y' WHERE id = 7")
    [(second, rebuilt)] = target.sql(INDEX)
    assert (second != first, rebuilt) == (True, definition)
    copy.sync(LOAD.replace("SELECT g", "SELECT -g"))
    assert target.sql(INDEX) == [(second, definition)]
    copy.assert_equal()


@pytest.mark.parametrize(
    "reason",
    [
        "COMMENT ON CONSTRAINT \"its key\" ON t IS 'mine'",
        'ALTER INDEX "its key" SET (fillfactor = 50)',
        'ALTER TABLE t CLUSTER ON "its key"',
        "CREATE VIEW v AS SELECT id, body FROM t GROUP BY id",
        "SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput', true)",
        "BEGIN; SELECT FROM t",
    ],
)
def test_a_key_that_matters_to_others_stays(empty, copy, target, reason):
    other = target.connect()
    other.cursor().execute(reason)
    before = target.sql(INDEX)
    assert "warning" not in copy.sync(LOAD)
    assert target.sql(INDEX) == before
    other.close()
    copy.assert_equal()


def test_a_load_that_fails_leaves_the_key(empty, copy, target):
    target.sql("ALTER TABLE t ADD CHECK (id < 3999)")
    before = target.sql(INDEX)
    assert "violates check constraint" in copy.sync(LOAD, status=1)
    assert target.sql(INDEX) == before
