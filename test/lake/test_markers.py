"""A checkpoint of another program drops the transaction marker."""

import shutil

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from lake.harness import AUTO_CDC, HISTORY, Lake, unordered

TYPE_2 = "scd_type = 2\n"
BY_TIME = f'{TYPE_2}sequence_by = "_commit_timestamp"'
KEYLESS = "CREATE TABLE t (id int, v text); ALTER TABLE t REPLICA IDENTITY FULL"
KEYED = f"{KEYLESS}; ALTER TABLE t ADD PRIMARY KEY (id)"
DELETE_ONE = "DELETE FROM t WHERE ctid = (SELECT max(ctid) FROM t)"


def drop_marker(lake, target):
    delta = lake.delta(target)
    delta.create_checkpoint()
    log = lake.folder / lake.storage / "main" / target / "_delta_log"
    file = log / f"{delta.version():020}.checkpoint.parquet"
    actions = pq.read_table(file)
    pq.write_table(actions.filter(pc.is_null(actions["txn"])), file)
    (log / "_last_checkpoint").unlink()
    assert lake.delta(target).transaction_version("pg_changelog") is None


def contents(lake, target):
    return unordered(row | {"_row_id": None} for row in lake.read(target))


@pytest.mark.parametrize("scd", ["", TYPE_2, BY_TIME], ids=["type 1", "type 2", "by time"])
@pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_tables_go_on_as_if_they_had_kept_it(db, lake, table, scd):
    lake.configure(HISTORY + AUTO_CDC + scd)
    rows = "(1), (2), (3), (4)" if table == KEYED else "(1), (2), (2), (2)"
    db.sql(f"{table}; INSERT INTO t VALUES {rows}")
    lake.capture()
    db.psql(f"UPDATE t SET v = 'a' WHERE id = 1; UPDATE t SET v = 'b' WHERE id > 1; {DELETE_ONE}")
    db.sql("ALTER TABLE t ADD n int; UPDATE t SET v = v WHERE id = 1")
    lake.sync()
    twin = Lake(db, lake.folder, shutil.copytree(lake.storage, f"{lake.storage}2"))
    for target in ("cdc/t_changes", "now/t"):
        drop_marker(lake, target)
    lake.configure(HISTORY + AUTO_CDC + scd)
    assert lake.run("verify", "-d", db.dsn).stdout.count("3 rows, equal") == 2

    db.psql(f"{DELETE_ONE}; INSERT INTO t VALUES (5)")
    for each in (twin, lake):
        each.configure(HISTORY + AUTO_CDC + scd)
        assert each.sync() == ""
    for target in ("cdc/t_changes", "now/t"):
        assert contents(lake, target) == contents(twin, target)
        assert lake.delta(target).transaction_version("pg_changelog") == lake.capture()


def test_a_marker_that_ages_out_on_an_expired_history(db, lake):
    lake.configure(f"{AUTO_CDC}{TYPE_2}{HISTORY}retention_days = 0.000000001")
    db.sql(f"{KEYED}; INSERT INTO t VALUES (1), (2)")
    lake.capture()
    db.sql(DELETE_ONE)
    lake.sync()
    before = {target: contents(lake, target) for target in ("cdc/t_changes", "now/t")}
    for target in before:
        brief = {"delta.setTransactionRetentionDuration": "interval 1 millisecond"}
        lake.delta(target).alter.set_table_properties(brief)
        assert lake.delta(target).transaction_version("pg_changelog") is None
    assert lake.sync() == ""
    assert {target: contents(lake, target) for target in before} == before


def test_versions_that_do_not_tell_their_position_are_refused(db, lake):
    lake.configure(HISTORY + AUTO_CDC + TYPE_2)
    db.sql(f"{KEYLESS}; INSERT INTO t VALUES (1), (2)")
    lake.sync()
    lake.delta("now/t").delete("id = 2")
    drop_marker(lake, "now/t")
    assert "has lost the marker of its position" in lake.sync(status=1)
    assert len(lake.read("now/t")) == 1
