"""A column that leaves the stream leaves all current rows."""

import shutil

import pyarrow.parquet as pq
import pytest
from pg_changelog.lake import dimension, replay

from lake.harness import AUTO_CDC, HISTORY, unordered, values

TYPE_2 = f"{HISTORY}{AUTO_CDC}scd_type = 2\n"
TABLE = """CREATE TABLE t (id int PRIMARY KEY, city text, born date);
    INSERT INTO t VALUES (1, 'Oslo', '1999-01-01'), (2, 'Rome', '-infinity'), (3, 'Bern', NULL)"""
EXCLUDE = ["-o", "exclude-columns=t(born)"]


def assert_gone(lake):
    current = [row for row in lake.read("now/t") if row.get("__END_AT") is None]
    assert sorted(row["id"] for row in current) == [1, 2, 3]
    for row in [*current, *lake.view("t")]:
        assert row.get("born") is row["_rescued"] is row["_unknown_columns"] is None


def closed(lake):
    ended = [row for row in lake.read("now/t") if row.get("__END_AT")]
    return unordered((row["id"], str(row["born"] or row["_rescued"])) for row in ended)


KEPT = [(1, "1999-01-01"), (2, '{"born":"-infinity"}')]


@pytest.mark.parametrize(
    ("outputs", "kept"),
    [
        (AUTO_CDC, []),
        (TYPE_2, KEPT),
        (f'{TYPE_2}sequence_by = "_commit_timestamp"', KEPT),
        (f'{TYPE_2}track_columns = ["city"]', []),
    ],
    ids=["type 1", "type 2", "by time", "untracked"],
)
@pytest.mark.parametrize("way", ["reload", "no reload", "drop"])
def test_current_rows_lose_it(db, lake, outputs, kept, way):
    lake.configure(outputs)
    db.sql(TABLE)
    lake.sync()
    flags = [] if way == "drop" else EXCLUDE
    if way == "drop":
        db.sql("ALTER TABLE t DROP born")
    else:
        lake.capture(*flags, "--change-options", *["--no-snapshot"] * (way == "no reload"))
    db.sql("UPDATE t SET city = city WHERE id = 3")
    lake.capture(*flags)
    lake.run("sync", "--once")
    assert_gone(lake)
    assert closed(lake) == kept


def test_a_publications_column_list(db, lake):
    lake.configure(TYPE_2)
    db.sql(f"{TABLE}; CREATE PUBLICATION p FOR TABLE t")
    lake.capture("-o", "publications=p")
    # Column lists came with PostgreSQL 15.
    narrow = "ALTER PUBLICATION p SET TABLE t (id, city)"
    db.sql(narrow if db.server.major >= 15 else "ALTER TABLE t DROP born")
    db.sql("UPDATE t SET city = city WHERE id = 3")
    lake.capture("-o", "publications=p")
    lake.run("sync", "--once")
    assert_gone(lake)
    assert closed(lake) == KEPT


def test_current_versions_that_were_stored_with_it_are_ended(db, lake, monkeypatch):
    lake.configure(TYPE_2)
    db.sql(TABLE)
    lake.sync()
    db.sql("ALTER TABLE t DROP born; UPDATE t SET city = city WHERE id = 3")
    dropped, to_document = lake.capture(), dimension.to_document
    with monkeypatch.context() as patch:
        patch.setattr(replay.Replay, "_end_dropped_values", lambda *_: None)
        patch.setattr(dimension, "to_document", lambda r: to_document(r | {"ends_dropped": None}))
        lake.sync()
    assert closed(lake) == []
    lake.sync()
    assert_gone(lake)
    assert closed(lake) == KEPT
    assert set(values(lake.read("now/t"), "__END_AT")) == {(None,), (dropped,)}


@pytest.mark.parametrize("keeps_the_past", [False, True])
def test_the_manuals_ways_to_be_rid_of_old_values(db, lake, keeps_the_past):
    def advance(*flags):
        lake.capture(*EXCLUDE, "--segment-size", "1", "--retain-size", "1", *flags)
        lake.run("sync", "--once")

    def stored_values():
        files = (pq.read_table(file) for file in lake.folder.rglob("part-*.parquet"))
        rows = (row for file in files for row in file.to_pylist())
        return [row for row in rows if row.get("born") or row["_rescued"]]

    lake.configure(TYPE_2)
    db.sql(TABLE)
    lake.sync()
    advance("--change-options")
    assert stored_values()
    for n in range(2):
        db.sql("UPDATE t SET city = %s WHERE id = 3", str(n))
        advance()
    for target in ("cdc/t_changes", "now/t"):
        if keeps_the_past:
            lake.delta(target).update({"born": "NULL", "_rescued": "NULL"})
            lake.delta(target).vacuum(0, dry_run=False, enforce_retention_duration=False)
        else:
            shutil.rmtree(f"{lake.storage}/main/{target}")
    lake.resnapshot("t")
    advance()
    assert_gone(lake)
    assert stored_values() == []
