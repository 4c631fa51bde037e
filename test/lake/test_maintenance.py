"""Expiry, compaction, checkpoints and vacuum."""

from datetime import datetime, timedelta

import pytest
from deltalake import TableFeatures
from pg_changelog.lake import config, expiry
from pg_changelog.lake.errors import Unreplayable
from pg_changelog.lake.history import open_history

from lake import kills
from lake.harness import AUTO_CDC, HISTORY, unordered, values

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"


@pytest.fixture
def age(db, monkeypatch):
    """age() makes all that has been committed so far older than `retention_days = 0.0000001`."""

    def move_clock():
        now = db.value("SELECT clock_timestamp() FROM pg_sleep(0.01)") + timedelta(0.0000001)
        monkeypatch.setattr(expiry, "datetime", type("Clock", (datetime,), {"now": lambda _: now}))

    return move_clock


def test_expiry_keeps_a_baseline_and_every_later_view(db, lake, age):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, doc text, d date)")
    db.sql(f"INSERT INTO t SELECT id, 0, {LARGE}, 'infinity' FROM generate_series(1, 3) id")
    lake.sync()
    db.sql("DELETE FROM t WHERE id = 3; ALTER TABLE t RENAME n TO m; UPDATE t SET m = 1")
    points = [lake.capture()]
    age()
    for change in (
        "UPDATE t SET id = 4 WHERE id = 1",
        "ALTER TABLE t ADD x int; UPDATE t SET m = 2",
    ):
        db.sql(change)
        points.append(lake.capture())
    lake.sync()
    views = [unordered(lake.view("t", lsn)) for lsn in points]
    assert all(row["doc"] and row["_rescued"] for view in views for row in view)

    lake.configure(f"{HISTORY}retention_days = 0.0000001")
    lake.sync()
    old = [row for row in lake.history("t") if row["_commit_version"] <= points[0]]
    assert unordered(values(old, "_change_type", "id", "_truncate_reason")) == [
        ("INSERT", 1, "baseline"),
        ("INSERT", 2, "baseline"),
        ("TRUNCATE", None, "baseline"),
    ]
    assert [unordered(lake.view("t", lsn)) for lsn in points] == views
    assert open_history(config.load(lake.config), "t").start == points[0]

    version = lake.delta("cdc/t_changes").version()
    lake.sync()
    assert lake.delta("cdc/t_changes").version() == version

    age()
    lake.sync()
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("ALTER TABLE t RENAME TO u; UPDATE u SET d = NULL")
    lake.sync()
    assert len(lake.history("t")) == 4
    lake.assert_current("u", "now/u")


def test_expiry_without_a_view_does_not_make_one_up(db, lake, age):
    lake.configure(f"{HISTORY}retention_days = 0.0000001")
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.capture()
    db.sql("UPDATE t SET id = 2")
    age()
    lake.sync()
    assert len(lake.history("t")) == 1
    with pytest.raises(Unreplayable):
        lake.view("t")


def test_many_commits_are_compacted_checkpointed_and_vacuumed(db, lake):
    lake.configure(f'{HISTORY}batch_interval = "0s"')
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    lake.capture()
    for id in range(25):
        db.sql("INSERT INTO t VALUES (%s)", id)
    lake.capture()
    assert not kills.sync_until_killed(lake.config, None, chunk_bytes=1)

    folder, delta = lake.folder / "lake/main/cdc/t_changes", lake.delta("cdc/t_changes")
    assert len(delta.file_uris()) < 16 < len(list(folder.glob("*.parquet")))
    assert list(folder.glob("_delta_log/*.checkpoint.parquet"))

    (folder / "part-of-a-killed-writer.parquet").touch()
    delta.alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 hours"})
    db.sql("INSERT INTO t VALUES (25)")
    lake.sync()
    assert sorted(map(str, folder.glob("*.parquet"))) == sorted(
        lake.delta("cdc/t_changes").file_uris()
    )
    lake.assert_current("t")


def test_a_table_whose_files_no_longer_tell_its_rows_is_refused(db, lake):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    lake.delta("cdc/t_changes").alter.add_feature(TableFeatures.DeletionVectors, True)
    assert "deletionVectors" in lake.sync(status=1)
    assert "deletionVectors" in lake.run("as-of", "t", "--at", "latest", status=1).stderr
