"""The option `publications` selects what pgoutput would."""

import pytest

from plugin.pgoutput import published
from plugin.reading import ids, large_text, outline, read, refusal

TABLES = """
    CREATE SCHEMA sales;
    CREATE TABLE t (id int PRIMARY KEY, n int, body text);
    CREATE TABLE f (LIKE t INCLUDING ALL);
    ALTER TABLE f REPLICA IDENTITY FULL;
    CREATE TABLE sales.s (LIKE t INCLUDING ALL);
    CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE p2 (body text, n int, id int NOT NULL);
    ALTER TABLE p ATTACH PARTITION p2 DEFAULT;
"""
WORK = """
    INSERT INTO {table} VALUES (1, 1, 'a'), (2, NULL, 'b'), (6, 6, 'c'), (12, 12, 'd');
    UPDATE {table} SET body = 'e';
    UPDATE {table} SET id = 7, n = 7 WHERE id = 1;
    UPDATE {table} SET id = 3, n = 3 WHERE id = 6;
    UPDATE {table} SET id = 4, n = NULL WHERE id = 12;
    UPDATE {table} SET id = 13, n = 13 WHERE id = 7;
    DELETE FROM {table} WHERE id IN (2, 13);
"""
VIA_ROOT = "WITH (publish_via_partition_root)"

# name: (the version it needs, its definition)
PUBLICATIONS = {
    "everything": (14, f"FOR ALL TABLES {VIA_ROOT}"),
    "everything_by_leaf": (14, "FOR ALL TABLES"),
    "two_tables": (14, "FOR TABLE t, sales.s"),
    "nothing": (14, ""),
    "inserts": (14, "FOR TABLE t, f WITH (publish = 'insert')"),
    "removals": (14, "FOR TABLE t WITH (publish = 'delete, truncate')"),
    "root": (14, f"FOR TABLE p {VIA_ROOT}"),
    "root_by_leaf": (14, "FOR TABLE p"),
    "one_by_leaf": (14, "FOR TABLE p2"),
    "schema": (15, "FOR TABLES IN SCHEMA sales"),
    "high": (15, "FOR TABLE t WHERE (id > 5), f WHERE (n > 5), sales.s WHERE (id > 5)"),
    "low": (15, "FOR TABLE t WHERE (id < 3)"),
    "odd_inserts": (15, "FOR TABLE t WHERE (n % 2 = 1) WITH (publish = 'insert')"),
    "high_updates": (15, "FOR TABLE t WHERE (id > 5) WITH (publish = 'update')"),
    "columns": (15, "FOR TABLE t (id, n)"),
    "columns_filtered": (15, "FOR TABLE t (id) WHERE (n > 5) WITH (publish = 'insert')"),
    "other_columns": (15, "FOR TABLE t (id, body)"),
    "root_filtered": (15, f"FOR TABLE p (id, n) WHERE (id > 5), p1 WHERE (id = 1) {VIA_ROOT}"),
    "filtered_by_leaf": (15, "FOR TABLE p1 WHERE (id > 5), p2 (id, body) WHERE (id > 12)"),
}


@pytest.fixture(scope="module")
def slots(server):
    db = server.create_database()
    db.psql(TABLES)
    for name, (version, definition) in PUBLICATIONS.items():
        if server.major >= version:
            db.sql(f"CREATE PUBLICATION {name} {definition}")
    slots = db.create_slot(), db.create_slot("pgoutput")
    db.psql("".join(WORK.format(table=table) for table in ("t", "f", "sales.s", "p")))
    db.sql("TRUNCATE t, f, sales.s")
    yield slots
    server.drop_database(db)


def as_pgoutput(changes):
    return [(each["op"], each["table"], each.get("before"), each.get("after")) for each in changes]


@pytest.mark.parametrize(
    "names",
    [
        *PUBLICATIONS,
        *("inserts,removals", "high,low", "high,two_tables", "high,schema", "high,odd_inserts"),
        *("high,inserts", "low,everything"),
    ],
)
def test_agrees_with_pgoutput(slots, names):
    ours, theirs = slots
    if ours.database.server.major < max(PUBLICATIONS[name][0] for name in names.split(",")):
        pytest.skip("schemas, row filters and column lists need PostgreSQL 15")
    expected = published(theirs, names)
    assert bool(expected) == (names != "nothing")
    by_leaf = ["partition-root=off"] if names.endswith("by_leaf") else []
    assert as_pgoutput(read(ours, f"publications={names}", *by_leaf)) == expected


def test_names_follow_sql_rules_and_other_filters_still_apply(slots):
    changes = read(slots[0], 'publications= Two_Tables , "inserts"', "exclude-tables=t")
    assert {change["table"] for change in changes} == {"f", "s"}


def test_missing_publication_is_named(slots):
    error = refusal(slots[0], "publications=inserts, absent")
    assert "absent" in error.message_primary
    assert error.message_hint


def test_conflicting_column_lists_are_refused(slots):
    if slots[0].database.server.major < 15:
        pytest.skip("column lists need PostgreSQL 15")
    assert "column list" in refusal(slots[0], "publications=columns,other_columns").message_primary


def test_publication_made_after_the_change_does_not_exist_yet(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    db.psql("INSERT INTO t VALUES (1); CREATE PUBLICATION late FOR TABLE t;")
    error = refusal(slot, "publications=late")
    assert "late" in error.message_primary
    assert error.message_hint


def test_follows_alter_publication(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub")
    slot = db.create_slot()
    db.psql("""
        INSERT INTO t VALUES (1);
        ALTER PUBLICATION pub ADD TABLE t;
        INSERT INTO t VALUES (2);
        ALTER PUBLICATION pub SET (publish = 'delete');
        INSERT INTO t VALUES (3);
        DELETE FROM t WHERE id = 1;
        ALTER PUBLICATION pub DROP TABLE t;
        DELETE FROM t;
    """)
    assert outline(read(slot, "publications=pub")) == ["insert t 2", "delete t 1"]


@pytest.fixture
def filtered(db):
    if db.server.major < 15:
        pytest.skip("row filters need PostgreSQL 15")
    db.psql(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int, body text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 1, {large_text()}), (2, 9, 'b');
        CREATE PUBLICATION pub FOR TABLE t WHERE (n > 5 AND body <> '');
    """)
    return db.create_slot()


def test_row_that_enters_the_filter_is_whole_and_is_not_watched_away(db, filtered):
    db.psql("UPDATE t SET n = 10 - n; VACUUM t;")
    changes = read(filtered, "publications=pub", "watch-columns=t(body)", "row-image=changed")
    assert outline(changes) == ["insert t 1", "delete t 2"]
    assert changes[0]["after"]["body"] == db.value("SELECT body FROM t WHERE id = 1")


def test_reload_obeys_the_row_filter(db, filtered):
    db.sql("ALTER TABLE t ADD extra serial")
    changes = read(filtered, "publications=pub")
    assert (changes[0]["reason"], ids(changes)) == ("rewrite", [2])


@pytest.mark.parametrize("names", ["listed,whole", "whole,listed"])
def test_list_without_the_generated_columns_beside_no_list(db, names):
    if db.server.major < 15:
        pytest.skip("column lists begin with PostgreSQL 15")
    virtual = ", w int GENERATED ALWAYS AS (v + 1) VIRTUAL" if db.server.major >= 18 else ""
    db.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, v int,
                        g int GENERATED ALWAYS AS (v * 2) STORED{virtual});
        CREATE PUBLICATION listed FOR TABLE t (id, v);
        CREATE PUBLICATION whole FOR TABLE t
    """)
    slot, theirs = db.create_slot(), db.create_slot("pgoutput")
    db.sql("INSERT INTO t VALUES (1, 1)")
    pgoutput = ["proto_version=1", f"publication_names={names}"]
    if db.server.major < 16:
        assert "different column lists" in refusal(theirs, *pgoutput).message_primary
        assert "different column lists" in refusal(slot, f"publications={names}").message_primary
    else:
        assert theirs.peek(*pgoutput)
        [change] = read(slot, f"publications={names}")
        assert change["after"] == {"id": "1", "v": "1"}
