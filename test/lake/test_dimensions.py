"""[auto_cdc]"""

import json

import pytest
from pg_changelog import format_lsn

from lake.harness import AUTO_CDC, HISTORY, unordered, values

pytestmark = pytest.mark.formats

TYPE_2 = f"{AUTO_CDC}scd_type = 2\n"
TABLE = """CREATE TABLE t (id int PRIMARY KEY, city text, visits int);
    ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'Oslo', 0), (2, 'Rome', 0)"""


def test_type_1_keeps_row_ids_and_needs_no_listed_history(db, lake):
    lake.configure(AUTO_CDC)
    db.sql(TABLE)
    lake.sync()
    ids = dict(values(lake.read("now/t"), "id", "_row_id"))
    db.sql("UPDATE t SET visits = 1; UPDATE t SET visits = 2; DELETE FROM t WHERE id = 2")
    db.sql("INSERT INTO t VALUES (3, 'Bern', 0), (4, '', 0); DELETE FROM t WHERE id = 4")
    lake.sync()
    lake.assert_current("t", "now/t")
    after = dict(values(lake.read("now/t"), "id", "_row_id"))
    assert after[1] == ids[1] and after[3] not in ids.values()
    assert [path.name for path in (lake.folder / "lake/main").iterdir()] == ["now"]


def test_changes_without_effect_move_the_position_and_no_file(db, lake):
    lake.configure(AUTO_CDC)
    db.sql(TABLE)
    lake.sync()
    files = lake.files("now/t")
    for change in (
        "UPDATE t SET city = city",
        "INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 3",
    ):
        db.sql(change)
        lake.sync()
        assert lake.files("now/t") == files
        assert f"at {format_lsn(lake.capture())} of" in lake.run("verify", "-d", db.dsn).stdout


def test_type_2_starts_versions_only_for_tracked_columns(db, lake):
    lake.configure(f'{TYPE_2}track_columns = ["city"]')
    db.sql(TABLE)
    start = lake.capture()
    lake.sync()
    db.sql("UPDATE t SET visits = 1")
    db.sql("UPDATE t SET city = 'nowhere'; UPDATE t SET city = 'Rome'")
    moved = lake.capture()
    db.sql("UPDATE t SET visits = 2 WHERE id = 1")
    lake.sync()
    lake.resnapshot("public.t")
    db.sql("DELETE FROM t WHERE id = 2")
    deleted = lake.capture()
    lake.sync()
    assert unordered(
        values(lake.read("now/t"), "id", "city", "visits", "__START_AT", "__END_AT")
    ) == [
        (1, "Oslo", 1, start, moved),
        (1, "Rome", 2, moved, None),
        (2, "Rome", 1, start, deleted),
    ]


def test_type_2_by_time_and_with_a_misspelled_column(db, lake):
    lake.configure(f'{HISTORY}{TYPE_2}sequence_by = "_commit_timestamp"\ntrack_columns = "sity"')
    db.sql(TABLE)
    assert 'no column "sity"' in lake.sync()
    db.sql("UPDATE t SET visits = 1 WHERE id = 1")
    lake.sync()
    first, *_, last = (row["_commit_timestamp"] for row in lake.history("t"))
    assert unordered(values(lake.read("now/t"), "id", "visits", "__START_AT", "__END_AT")) == [
        (1, 0, first, last),
        (1, 1, last, None),
        (2, 0, first, None),
    ]
    lake.configure(HISTORY + AUTO_CDC)
    assert "was built with scd_type = 2" in lake.sync(status=1)


def test_type_2_keeps_old_values_through_ddl(db, lake):
    lake.configure(TYPE_2)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, code text, old int, a text)")
    db.sql("INSERT INTO t VALUES (1, '007', 5, 'kept')")
    lake.sync()
    db.sql("ALTER TABLE t RENAME a TO b; ALTER TABLE t DROP old, ALTER code TYPE int USING 7")
    lake.sync()
    db.sql("ALTER TABLE t ADD old text; UPDATE t SET old = 'new'")
    lake.sync()
    rows = sorted(lake.read("now/t"), key=lambda row: row["__START_AT"])
    assert values(rows, "code", "b", "old", "old__2") == [
        (None, "kept", None, 5),
        (7, "kept", None, None),
        (7, "kept", "new", None),
    ]
    assert json.loads(rows[0]["_rescued"]) == {"code": "007"}


def test_two_histories_cannot_feed_one_target(db, lake):
    lake.configure(AUTO_CDC)
    db.sql(TABLE)
    lake.sync()
    db.sql("CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; DELETE FROM s.t WHERE id = 1")
    assert "[table.s.t.auto_cdc]" in lake.sync()
    lake.assert_current("s.t", "now/t__2")
    lake.configure(f'{AUTO_CDC}[table.s.t.auto_cdc]\ntarget_table = "moved"')
    lake.sync()
    lake.assert_current("s.t", "now/moved")


def tiers(lake):
    rows = sorted(lake.read("now/t"), key=lambda row: row["__START_AT"])
    return [(row["tier"], row["__END_AT"] is None) for row in rows]


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_reload_of_equal_rows_makes_no_versions(db, lake, key):
    lake.configure(HISTORY + TYPE_2)
    db.sql(f"CREATE TABLE t (id int {key}, v text); INSERT INTO t VALUES (1, 'a'), (2, NULL)")
    if not key:
        db.sql("INSERT INTO t VALUES (1, 'a')")
    lake.sync()
    before = unordered(values(lake.read("now/t"), "id", "_row_id", "__START_AT", "__END_AT"))
    lake.resnapshot("t")
    db.psql("ALTER TABLE t ALTER v TYPE varchar(9); VACUUM FULL t")
    lake.sync()
    assert [row["_change_type"] for row in lake.history("t")].count("TRUNCATE") == 3
    lake.assert_current("t", "now/t")
    after = unordered(values(lake.read("now/t"), "id", "_row_id", "__START_AT", "__END_AT"))
    assert after == before


def test_a_new_key_loses_no_versions(db, lake):
    lake.configure(f'{TYPE_2}track_columns = ["tier"]')
    db.sql("CREATE TABLE t (email text PRIMARY KEY, tier text); INSERT INTO t VALUES ('a', 'tin')")
    lake.sync()
    db.sql("UPDATE t SET tier = 'iron'")
    db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD id serial PRIMARY KEY")
    db.sql("UPDATE t SET tier = 'gold'")
    lake.sync()
    assert list(dict(tiers(lake)).items()) == [("tin", False), ("iron", False), ("gold", True)]
