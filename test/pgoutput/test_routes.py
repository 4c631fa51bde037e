"""The log from pgoutput holds what the log from the plugin holds."""

import pytest

from pgoutput.harness import assert_same, changes
from plugin.test_cases import ENCODINGS, SCRIPTS
from plugin.test_values import RANDOM_VALUES

ONLY_THE_STREAM = ["--no-snapshot", "--repair", "off"]
# Each has the settings and the encoding from another place.
WAYS = {"stream": ["--catch-up-window", "0"], "backlog": ["--catch-up-window", "64kB"]}
UNKNOWN_TO_PGOUTPUT = {
    # The primary key comes after the table, and may not have held yet.
    "1600-columns": ["key"],
    # The key is a generated column.
    "generated-columns": ["before", "changed"],
    # The catalog shows where a partition is now, and not where it was.
    "partition-attach-detach": ["table", "table_id", "partition"],
}


@pytest.fixture
def compare(new_capture, new_hosted):
    """compare(db, work, *flags) holds the streams against each other, and then the snapshots."""

    def run(db, work, *flags, publications="everything", without=()):
        def pair(*ways):
            stock = [new_hosted(db, *flags, *way, publications=publications) for way in ways]
            options = ["-o", f"publications={publications}", "-o", "rewrites=off"]
            return new_capture(db, *flags, *options, *ways[0]), stock

        plugin, stock = pair(*(ONLY_THE_STREAM + way for way in WAYS.values()))
        for capture in (plugin, *stock):
            capture.once()
        db.psql("\\set ON_ERROR_STOP off\n" + work)
        for capture in (plugin, *stock):
            capture.once()
        streamed = changes(plugin, *without)
        for capture in stock:
            assert_same(changes(capture, *without), streamed)

        plugin, [stock] = pair([])
        for capture in (plugin, stock):
            capture.once()
        assert_same(changes(stock, "lsn", "time"), changes(plugin, "lsn", "time"))
        return streamed

    return run


@pytest.mark.parametrize("name", sorted(SCRIPTS.keys() - {"many-tables"}))
def test_case(create_database, compare, name):
    db = create_database(ENCODINGS.get(name, "UTF8"))
    assert compare(db, SCRIPTS[name].read_text(), without=UNKNOWN_TO_PGOUTPUT.get(name, ()))


def test_random_values(db, compare):
    columns = ", ".join(f"c{index} {name}" for index, name in enumerate(RANDOM_VALUES))
    values = ", ".join(RANDOM_VALUES.values())
    work = (
        f"CREATE TABLE t ({columns}); SELECT setseed(0.5); INSERT INTO t SELECT {values} "
        "FROM generate_series(1, 3000) g"
    )
    assert len(compare(db, work)) == 3000


TABLES = """
CREATE SCHEMA sales;
CREATE TABLE sales.orders (id int PRIMARY KEY, state text, card text, large text);
ALTER TABLE sales.orders REPLICA IDENTITY FULL, ALTER large SET STORAGE EXTERNAL;
CREATE TABLE plain (id int PRIMARY KEY, state text, card text);
CREATE TABLE root (id int PRIMARY KEY, state text) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF root FOR VALUES FROM (0) TO (5);
CREATE TABLE high (state text, id int PRIMARY KEY);
ALTER TABLE root ATTACH PARTITION high DEFAULT;
"""
WRITES = """
INSERT INTO sales.orders SELECT g, 'new', 'card', repeat('x', 3000) FROM generate_series(1, 9) g;
INSERT INTO plain SELECT g, 'new', 'card' FROM generate_series(1, 9) g;
INSERT INTO root SELECT g, 'new' FROM generate_series(1, 9) g;
UPDATE sales.orders SET state = 'paid' WHERE id < 4;
UPDATE sales.orders SET card = 'other';
UPDATE plain SET id = id + 10, state = 'moved' WHERE id < 3;
UPDATE root SET id = 20 WHERE id = 1;
DELETE FROM plain WHERE id = 7;
DELETE FROM sales.orders WHERE id = 7;
SELECT pg_logical_emit_message(true, 'app', 'inside');
SELECT pg_logical_emit_message(false, 'app', 'outside');
SELECT pg_replication_origin_create(current_database());
SELECT pg_replication_origin_session_setup(current_database());
BEGIN;
SELECT pg_replication_origin_xact_setup('0/1234', '2020-02-03');
INSERT INTO plain VALUES (50, 'from elsewhere');
COMMIT;
SELECT pg_replication_origin_session_reset();
TRUNCATE low, high RESTART IDENTITY;
INSERT INTO root VALUES (2, 'again'), (8, 'again');
"""


@pytest.mark.parametrize(
    "option",
    [
        "tables=sales.*, low",
        "exclude-tables=root",
        "exclude-columns=*(card*)",
        "watch-columns=orders(state)",
        "row-image=changed",
        "partition-root=off",
        "messages=off",
        "origin=none",
        "max-frame-size=1kB",
    ],
)
def test_option(db, compare, option):
    db.psql(TABLES)
    assert compare(db, WRITES, "-o", option)


def test_row_filters_and_column_lists(db, compare):
    db.psql(TABLES)
    picks = ("(id, state) WHERE (id < 8)", "WHERE (id > 8)", "WHERE (state <> 'paid')")
    first, second, third = picks if db.server.major >= 15 else ("", "", "")
    db.sql(f"CREATE PUBLICATION a FOR TABLE plain {first}, low")
    db.sql(f'CREATE PUBLICATION "B c" FOR TABLE high {second}, sales.orders {third}')
    assert compare(db, WRITES, publications='a, "B c"')


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("WIN1252", "80e9"), ("WIN1252", "81"), ("EUC_JP", "a4a2b0a1"), ("SQL_ASCII", "ff41")],
)
def test_encodings_and_settings(create_database, compare, encoding, text):
    db = create_database(encoding)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text[], c date, d float8, e interval)")
    for setting in "DateStyle = German", "extra_float_digits = -3", "IntervalStyle = iso_8601":
        db.sql(f"ALTER DATABASE {db.name} SET {setting}")
    word = f"convert_from('\\x{text}', '{encoding}')"
    work = f"INSERT INTO t SELECT 1, w, ARRAY[w], '2001-02-03', pi(), '1 mon' FROM {word} AS w"
    assert len(compare(db, work)) == 1
