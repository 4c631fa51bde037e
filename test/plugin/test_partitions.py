"""Partitions are reported under their root, with the leaf named."""

import pytest

from format.stranger.lines import json_lines
from plugin.reading import decode, ids, outline, read, receive


@pytest.fixture
def slot(db):
    db.psql("""
        CREATE SCHEMA parts;
        CREATE TABLE p (gone int, id int, region text, v text, PRIMARY KEY (id, region))
            PARTITION BY LIST (region);
        ALTER TABLE p DROP gone;
        CREATE TABLE parts.rest PARTITION OF p DEFAULT;
        CREATE TABLE parts.eu (v text, region text NOT NULL, id int NOT NULL)
            PARTITION BY RANGE (id);
        ALTER TABLE p ATTACH PARTITION parts.eu FOR VALUES IN ('eu');
        CREATE TABLE parts.low (region text NOT NULL, v text, id int NOT NULL);
        ALTER TABLE parts.eu ATTACH PARTITION parts.low FOR VALUES FROM (0) TO (10);
        CREATE TABLE parts.high PARTITION OF parts.eu DEFAULT PARTITION BY HASH (id);
        CREATE TABLE parts.hash PARTITION OF parts.high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        ALTER TABLE parts.low REPLICA IDENTITY FULL;
    """)
    slot = db.create_slot()
    db.sql("INSERT INTO p VALUES (1, 'eu', 'a'), (11, 'eu', 'b'), (21, 'us', 'c')")
    return slot


def test_nested_partitions_take_the_roots_name_and_column_order(slot):
    changes = read(slot)
    assert outline(changes) == ["insert p/low 1", "insert p/hash 11", "insert p/rest 21"]
    assert {(each["schema"], each["partition"]["schema"]) for each in changes} == {
        ("public", "parts")
    }
    assert [list(change["after"].items()) for change in changes] == [
        [("id", id), ("region", region), ("v", v)]
        for id, region, v in [("1", "eu", "a"), ("11", "eu", "b"), ("21", "us", "c")]
    ]


def test_partition_root_off_reports_leaves_in_their_own_order(slot):
    changes = read(slot, "partition-root=off")
    assert outline(changes) == ["insert low 1", "insert hash 11", "insert rest 21"]
    assert list(changes[0]["after"]) == ["region", "v", "id"]
    assert [change["root"] for change in changes] == [{"schema": "public", "table": "p"}] * 3
    assert json_lines(receive(slot, "partition-root=off")) == changes


def test_the_leafs_identity_decides(db, slot):
    db.sql("UPDATE p SET v = 'z' WHERE region = 'eu'")
    full, plain = sorted(read(slot)[3:], key=lambda change: int(change["after"]["id"]))
    assert (full["exact"], full["before"]) == (True, {"id": "1", "region": "eu", "v": "a"})
    assert (plain["exact"], plain["before"]) == (False, {"id": "11", "region": "eu"})
    assert full["changed"] == plain["changed"] == ["v"]
    assert full["key"] == plain["key"] == ["id", "region"]


@pytest.mark.parametrize("root", ["partition-root=on", "partition-root=off"])
def test_filter_on_the_root_covers_its_partitions(db, slot, root):
    assert ids(read(slot, root, "tables=public.p")) == [1, 11, 21]
    assert ids(decode(receive(slot, root), "--tables", "public.p")) == [1, 11, 21]
    assert read(slot, root, "exclude-tables=public.p") == []
    assert ids(read(slot, root, "tables=p", "exclude-tables=parts.rest")) == [1, 11]
    assert ids(read(slot, root, "tables=parts.low")) == [1]
    hidden = read(slot, root, "exclude-columns=p(v)")
    assert [sorted(change["after"]) for change in hidden] == [["id", "region"]] * 3

    db.psql("UPDATE p SET v = v WHERE id = 1; UPDATE p SET v = 'z' WHERE id = 1;")
    assert [change["changed"] for change in read(slot, root, "watch-columns=p(v)")[3:]] == [["v"]]


def test_column_excluded_from_a_middle_table_does_not_leak(slot):
    changes = read(slot, "exclude-columns=parts.eu(v)")
    assert ["v" in change["after"] for change in changes] == [False, False, True]


def test_truncating_a_leaf_is_not_truncating_the_root(db, slot):
    db.sql("CREATE PUBLICATION pub FOR TABLE p WITH (publish_via_partition_root)")
    slot.get()
    db.sql("TRUNCATE parts.low")
    for options in [], ["tables=p"], ["publications=pub"]:
        assert outline(read(slot, *options)) == ["truncate p/low"]
    assert outline(read(slot, "partition-root=off")) == ["truncate low"]


def test_truncating_a_middle_table_names_its_leaves(db, slot):
    db.sql("TRUNCATE parts.eu")
    truncates = set(outline(read(slot))[3:])
    assert {"truncate p/low", "truncate p/hash"} <= truncates
    assert not {"truncate p", "truncate p/rest"} & truncates


def test_truncating_the_root(db, slot):
    db.sql("TRUNCATE p")
    root, *partitions = outline(read(slot))[3:]
    assert root == "truncate p"
    assert {"truncate p/low", "truncate p/hash", "truncate p/rest"} <= set(partitions)


def test_rewrite_reloads_each_leaf_alone(db, slot):
    db.sql("ALTER TABLE p ALTER v TYPE bytea USING v::bytea")
    changes = read(slot)[3:]
    lines = outline(changes)
    assert sorted(zip(lines[::2], lines[1::2], strict=True)) == [
        (f"truncate p/{leaf} rewrite", f"snapshot p/{leaf} {id}")
        for leaf, id in [("hash", 11), ("low", 1), ("rest", 21)]
    ]
    assert sorted(change["after"]["v"] for change in changes[1::2]) == ["\\x61", "\\x62", "\\x63"]


def test_leaves_follow_changes_to_their_ancestors(db, slot):
    db.psql("""
        ALTER TABLE p RENAME TO q;
        INSERT INTO q VALUES (2, 'eu');
        ALTER TABLE q DETACH PARTITION parts.eu;
        INSERT INTO parts.eu (id, region) VALUES (3, 'eu');
        ALTER TABLE q ATTACH PARTITION parts.eu FOR VALUES IN ('eu');
        INSERT INTO q VALUES (4, 'eu');
    """)
    assert outline(read(slot))[3:] == ["insert q/low 2", "insert eu/low 3", "insert q/low 4"]


def test_inheritance_is_not_partitioning(db):
    db.sql("CREATE TABLE parent (id int); CREATE TABLE child (extra int) INHERITS (parent)")
    slot = db.create_slot()
    db.sql("INSERT INTO child VALUES (1, 2)")
    assert outline(read(slot)) == ["insert child 1"]
