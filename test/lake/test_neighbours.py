"""Other programs that write to our Delta tables."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake.transaction import AddAction, RemoveAction
from pg_changelog.lake import sync

from lake.harness import AUTO_CDC, HISTORY


def optimize_like_spark(lake, target):
    """It writes timestamps as INT96, and here also no statistics."""
    table, old = lake.delta(target), lake.files(target)
    new = lake.folder / "lake/main" / target / "spark.parquet"
    rows = pa.concat_tables(map(pq.read_table, old))
    pq.write_table(rows, new, use_deprecated_int96_timestamps=True, store_schema=False)
    actions = [RemoveAction(os.path.basename(path), False, 0, 0, {}) for path in old]
    statistics = json.dumps({"numRecords": len(rows)})
    actions.append(AddAction(new.name, new.stat().st_size, {}, 0, False, statistics))
    table.create_write_transaction(actions, "append", table.schema())


def test_timestamps_of_any_year_survive_int96(db, lake):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("""CREATE TABLE t (at timestamptz PRIMARY KEY, n int, list timestamptz[]);
        INSERT INTO t VALUES ('9999-12-31Z', 1, '{9999-12-31Z}'), ('0001-01-01Z', 2, NULL)""")
    lake.sync()
    for target in ("cdc/t_changes", "now/t"):
        optimize_like_spark(lake, target)
    for change in ("ALTER TABLE t ADD x int", "UPDATE t SET n = 3 WHERE n = 2"):
        db.sql(change)
        assert lake.sync() == ""
        assert lake.run("verify", "-d", db.dsn).stdout.count("2 rows, equal") == 2
    lake.assert_current("t", "now/t")


def turn_on(lake, target, protocol, properties=None):
    folder = lake.folder / "lake/main" / target / "_delta_log"
    first = map(json.loads, (folder / f"{0:020}.json").read_text().splitlines())
    [metadata] = [action for action in first if "metaData" in action]
    metadata["metaData"]["configuration"] |= properties or {}
    actions = [{"protocol": protocol}, *([metadata] if properties else [])]
    (folder / f"{lake.version(target) + 1:020}.json").write_text(
        "\n".join(map(json.dumps, actions))
    )


def writers(*features):
    return {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}


def everyone(*features):
    return writers(*features) | {"minReaderVersion": 3, "readerFeatures": features}


def test_a_feature_is_honoured_or_sets_its_table_aside(db, lake):
    legacy = {"minReaderVersion": 1, "minWriterVersion": 4}
    cases = {
        "v2": (everyone("v2Checkpoint"), {"delta.checkpointPolicy": "v2"}, None),
        "vacuum": (everyone("vacuumProtocolCheck"), None, None),
        "unused": (writers("checkConstraints", "changeDataFeed", "invariants"), None, None),
        "rows": (writers("rowTracking", "domainMetadata"), None, "domainMetadata, rowTracking"),
        "times": (writers("inCommitTimestamp"), None, "inCommitTimestamp"),
        "checked": (legacy, {"delta.constraints.small": "id < 2"}, "checkConstraints"),
        "feed": (legacy, {"delta.enableChangeDataFeed": "true"}, "changeDataFeed"),
    }
    db.sql("; ".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in cases))
    lake.sync()
    for name, (protocol, properties, _) in cases.items():
        turn_on(lake, f"cdc/{name}_changes", protocol, properties)
        db.sql(f"INSERT INTO {name} VALUES (2)")
    said = lake.sync(status=1)
    for name, (_, _, named) in cases.items():
        assert (f"{name}_changes {named}, which" in said) == bool(named)
        assert len(lake.view(name)) == (1 if named else 2)


@pytest.mark.parametrize("target", ["cdc/t_changes", "now/t"])
def test_rows_whose_commit_was_overwritten_are_written_again(db, lake, target):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.sync()
    db.sql("INSERT INTO t VALUES (2)")
    lake.sync()
    entry = lake.folder / "lake/main" / target / f"_delta_log/{lake.version(target):020}.json"
    entry.write_text('{"commitInfo": {"operation": "OPTIMIZE"}}')
    lake.sync()
    lake.assert_current("t", "now/t")


def test_a_failure_that_only_sounds_like_an_outage_holds_up_no_other_table(db, lake, monkeypatch):
    monkeypatch.setattr(sync, "_ONCE_PATIENCE", 0)
    db.sql("CREATE TABLE timeouts AS SELECT 1 AS id; CREATE TABLE z AS SELECT 1 AS id")
    (lake.folder / "lake/main/cdc").mkdir(parents=True)
    (lake.folder / "lake/main/cdc/timeouts_changes").touch()
    assert "public.timeouts is set aside" in lake.sync(status=1)
    lake.assert_current("z")
