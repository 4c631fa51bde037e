"""What is particular to Iceberg. The tests that are marked `formats` cover the rest."""

import os
import time
from contextlib import closing
from pathlib import Path

import pytest
from pg_changelog.lake import config
from pg_changelog.lake.errors import Conflict
from pg_changelog.lake.history import open_history
from pyiceberg.table.snapshots import Operation
from pyiceberg.types import StringType
from sqlalchemy import Engine, event

from lake import kills
from lake.harness import AUTO_CDC, HISTORY, Lake, unordered, values

T = "cdc/t_changes"


@pytest.fixture
def lake(db, tmp_path):
    lake = Lake(db, tmp_path, format="iceberg")
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a smallint, b numeric(5, 2))")
    db.sql("INSERT INTO t VALUES (1, 1, 1)")
    lake.sync()
    return lake


def ids(lake, target):
    return {field.name: field.field_id for field in lake.table(target).schema().fields}


def test_renames_and_wider_decimals_keep_ids_and_files(db, lake):
    before = {target: (ids(lake, target), lake.files(target)) for target in (T, "now/t")}
    db.sql("ALTER TABLE t RENAME a TO c; ALTER TABLE t ALTER b TYPE numeric(20, 2)")
    lake.sync()
    db.sql("ALTER TABLE t ADD a text; INSERT INTO t VALUES (2, 2, 1e15, 'new')")
    lake.sync()
    for target, (old, files) in before.items():
        new = ids(lake, target)
        assert (new["c"], new["b"]) == (old["a"], old["b"]) and new["a"] > max(old.values())
        assert files < lake.files(target)
    assert values(lake.history("t")[1:], "c", "a") == [(1, None), (2, "new")]
    lake.assert_current("t", "now/t")


def test_a_swap_of_names_takes_rescued_values_along(db, lake):
    db.sql("INSERT INTO t VALUES (2, 2, 'NaN')")
    lake.sync()
    db.sql("INSERT INTO t VALUES (3, 3, 3)")
    db.sql("ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b")
    db.sql("INSERT INTO t VALUES (4, 4, 4)")
    lake.sync()
    assert unordered(values(lake.read("now/t"), "b", "_rescued")) == [
        *((1, None), (2, '{"a":"NaN"}'), (3, None), (4, None))
    ]
    assert lake.run("verify", "-d", db.dsn).stdout.count("4 rows, equal") == 2


def test_the_snapshot_has_the_position_and_a_stale_writer_conflicts(db, lake):
    stale = open_history(config.load(lake.config), "t").target
    db.sql("INSERT INTO t VALUES (2)")
    lake.sync()
    assert lake.table(T).current_snapshot().summary["pg_changelog.lsn"] == str(lake.capture())
    with pytest.raises(Conflict):
        stale.commit([], lsn=stale.lsn + 1)


def test_a_table_that_was_rolled_back_or_dropped_catches_up(db, lake):
    first = lake.table(T).current_snapshot().snapshot_id
    db.sql("INSERT INTO t VALUES (2)")
    lake.sync()
    lake.table(T).manage_snapshots().rollback_to_snapshot(first).commit()
    lake.catalog().drop_table(("now", "t"))
    lake.sync()
    assert values(lake.history("t"), "id") == [(None,), (1,), (2,)]
    lake.assert_current("t", "now/t")


def test_compaction_and_expiry_leave_only_what_is_needed(db, lake):
    lake.configure(f'{HISTORY}batch_interval = "0s"')
    for id in range(2, 20):
        db.sql("INSERT INTO t VALUES (%s)", id)
    lake.capture()
    assert not kills.sync_until_killed(lake.config, None, chunk_bytes=1)
    table = lake.table(T)
    assert Operation.REPLACE in {each.summary.operation for each in table.snapshots()}
    assert table.current_snapshot().summary["total-records"] == "20"

    tagged = table.snapshots()[0].snapshot_id
    table.manage_snapshots().create_tag(tagged, "first").commit()
    table.transaction().set_properties(
        {"history.expire.max-snapshot-age-ms": 0}
    ).commit_transaction()
    data = Path(table.location()) / "data"
    old, young = (data / f"{table.metadata.table_uuid}-{name}.parquet" for name in "ab")
    theirs = data / "theirs.parquet"
    for file in old, young, theirs:
        file.touch()
    for file in set(data.iterdir()) - {young}:
        os.utime(file, (time.time() - 8 * 86400,) * 2)
    lake.sync()
    table = lake.table(T)
    assert len(table.snapshots()) == 2
    needed = lake.files(T) | {t.file.file_path for t in table.scan(snapshot_id=tagged).plan_files()}
    assert set(map(str, data.iterdir())) == needed | {str(young), str(theirs)}
    assert len(list(data.parent.glob("metadata/snap-*"))) == 2
    lake.assert_current("t")


def test_another_programs_changes_are_followed_or_named(db, lake):
    lake.table("now/t").overwrite(lake.table("now/t").scan().to_arrow())
    lake.table(T).update_schema().add_column("theirs", StringType()).commit()
    db.sql("UPDATE t SET a = 2")
    assert lake.sync() == ""
    lake.assert_current("t", "now/t")
    lake.table("now/t").update_spec().add_identity("id").commit()
    db.sql("UPDATE t SET a = 3")
    assert "gave iceberg://main/now/t partitioning" in lake.sync(status=1)
    lake.assert_current("t")


def test_paths_are_relative_to_the_file_and_names_stay_in_the_warehouse(db, tmp_path):
    lake = Lake(db, tmp_path, format="iceberg")
    catalog = '[iceberg]\nuri = "sqlite:///catalog.db"\nwarehouse = "w"\ns3.region = "none"'
    lake.config.write_text(
        f'log = "log"\nstorage = "lake"\n{catalog}{AUTO_CDC}table_format = "iceberg"'
    )
    db.sql('CREATE TABLE "../x?y" AS SELECT 1 AS id')
    lake.sync()
    [file] = lake.files("now/~2E~2E~2Fx~3Fy")
    assert Path(file).parents[2] == tmp_path / "w/now"

    lake.config.write_text(f'log = "log"\nstorage = "lake"\n{AUTO_CDC}table_format = "iceberg"')
    assert "check type and uri in [iceberg]" in lake.sync(status=1)


@pytest.mark.parametrize("catalog", ["sqlite", "postgresql"])
@pytest.mark.parametrize(
    "statement, times",
    [("CREATE TABLE", 2), ("INSERT INTO iceberg_namespace", 1), ("INSERT INTO iceberg_tables", 1)],
)
def test_another_writer_creates_it_between_the_check_and_the_statement(
    db, create_database, tmp_path, catalog, statement, times
):
    lake = Lake(db, tmp_path, format="iceberg")
    if catalog == "postgresql":
        lake.iceberg["uri"] = f"postgresql+psycopg2://?{create_database().dsn.replace(' ', '&')}"
    lake.configure(HISTORY)
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    overtaken = []

    def overtake(connection, cursor, text, parameters, *_):
        if text.lstrip().startswith(statement):
            with closing(connection.engine.raw_connection()) as rival:
                rival.cursor().execute(text, parameters)
                rival.commit()
            overtaken.append(text)

    event.listen(Engine, "before_cursor_execute", overtake)
    try:
        lake.sync()
    finally:
        event.remove(Engine, "before_cursor_execute", overtake)
    assert len(overtaken) == times
    assert values(lake.history("t"), "id") == [(None,), (1,)]
