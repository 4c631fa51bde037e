"""The lake and landed files on a real S3 server."""

import json
import socket

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pg_changelog.lake.storage import Storage

from integration.lake import s3
from lake import kills
from lake.harness import AUTO_CDC, COMMAND, HISTORY, Lake
from support.programs import run


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with s3.serve(tmp_path_factory.mktemp("s3")) as address:
        yield address


@pytest.fixture
def lake(db, tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.SECRET)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = {"aws_endpoint_url": endpoint, "aws_region": s3.REGION, "aws_allow_http": "true"}
    return Lake(db, tmp_path, f"s3://{s3.BUCKET}/{db.name}", options)


def outputs(lake):
    return f"""
        [s3]
        endpoint = "{lake.storage_options["aws_endpoint_url"]}"
        region = "{s3.REGION}"
        [files]
        enabled = true
        path = "{lake.storage}/landed"
        {AUTO_CDC}{HISTORY}"""


def inserted(rows):
    return sorted(row["id"] for row in rows if row["_change_type"] == "INSERT")


def test_every_output_through_kills_ddl_and_expiry(db, lake, endpoint):
    lake.configure(outputs(lake))
    db.sql('CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE "é b" AS SELECT 1 AS id')
    lake.sync()
    for step in range(6):
        db.sql(f"INSERT INTO t VALUES ({step}); ALTER TABLE t ADD c{step} int DEFAULT {step}")
        db.sql(f"UPDATE t SET c{step} = -1 WHERE id = 0")
        lake.capture()
        assert kills.sync_until_killed(lake.config, 2 * step + 1)
    db.sql("DELETE FROM t WHERE id = 3")
    lake.sync()
    lake.assert_current("t", "now/t")
    lake.assert_current('"é b"', "now/é~20b")
    assert inserted(lake.history("t")) == list(range(6))

    bucket = s3.connect(endpoint)
    folder = f"{s3.BUCKET}/{db.name}/landed/public/t"
    assert inserted(pq.read_table(folder, filesystem=bucket).to_pylist()) == list(range(6))

    db.sql("DELETE FROM t WHERE id = 4")
    lake.configure(f"{outputs(lake)}retention_days = 0.000000001")
    lake.sync()
    assert {row["_truncate_reason"] for row in lake.history("t")} == {"baseline"}
    lake.assert_current("t", "now/t")
    printed = lake.run("as-of", "t", "--at", "latest", "--format", "jsonl").stdout
    assert sorted(json.loads(line)["id"] for line in printed.splitlines()) == [0, 1, 2, 5]


def test_two_writers_at_once_write_each_change_once(db, lake):
    without_files = outputs(lake).replace("enabled = true", "enabled = false", 1)
    kills.race(lake, f"{without_files}batch_interval = 0", inserts=10)
    assert inserted(lake.history("t")) == list(range(10))
    assert sorted(row["id"] for row in lake.read("now/t")) == list(range(10))


def test_a_wrong_key_is_an_error(db, lake, monkeypatch):
    lake.configure(outputs(lake))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.capture()
    said = run(COMMAND, "sync", lake.config, "--once", status=1).stderr
    assert "error:" in said and s3.BUCKET in said


def test_a_silent_server_is_an_error(lake):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        storage = Storage(lake.storage, {"endpoint": address, "region": s3.REGION})
        with pytest.raises(OSError, match="Timeout"):
            storage.exists("t")
        with pytest.raises(OSError, match="timed out") as raised:
            DeltaTable(storage.url("t"), storage_options=storage.delta_options)
    assert "retries" not in str(raised.value)
