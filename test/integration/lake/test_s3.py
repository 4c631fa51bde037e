"""The lake and landed files on a real S3 server."""

import socket
import subprocess
import threading

import pytest
from deltalake import DeltaTable
from pg_changelog.lake.config import load
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.errors import Conflict
from pg_changelog.lake.storage import Storage

from capture.proxy import Proxy
from integration.lake import journey, s3
from lake.harness import AUTO_CDC, COMMAND, HISTORY, Lake
from support.programs import PATIENCE, run


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with s3.serve(tmp_path_factory.mktemp("s3")) as addresses:
        yield addresses


@pytest.fixture
def endpoint(seaweed):
    return seaweed[0]


@pytest.fixture
def lake(db, tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.SECRET)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = {"aws_endpoint_url": endpoint, "aws_region": s3.REGION, "aws_allow_http": "true"}
    lake = Lake(db, tmp_path, f"s3://{s3.BUCKET}/{db.name}", options)
    lake.reader = {"s3.endpoint": endpoint, "s3.region": s3.REGION}
    return lake


def outputs(lake):
    return f"""
        [s3]
        endpoint = "{lake.storage_options["aws_endpoint_url"]}"
        region = "{s3.REGION}"
        [files]
        enabled = true
        path = "{lake.storage}/landed"
        {AUTO_CDC}{HISTORY}"""


def without_files(lake):
    return outputs(lake).replace("enabled = true", "enabled = false", 1)


@pytest.fixture
def rest_catalog(db, lake, seaweed):
    """Its tables outlast a test, so they are dropped afterwards."""
    lake.format, lake.iceberg = "iceberg", {"type": "rest", "uri": seaweed[1], **lake.reader}
    yield
    for namespace in (catalog := lake.catalog()).list_namespaces():
        for table in catalog.list_tables(namespace):
            catalog.drop_table(table)


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_every_output_through_kills_ddl_and_expiry(db, lake, endpoint, format):
    lake.format, landed = format, f"{s3.BUCKET}/{db.name}/landed"
    journey.through_kills_ddl_and_expiry(db, lake, outputs(lake), s3.connect(endpoint), landed, 4)


def test_a_rest_catalog(db, lake, endpoint, rest_catalog):
    """This server takes only plain names."""
    named = '[table.public."é b".{}]\ntarget_table = "plain{}"\n'.format
    text = named("change_history", "_changes") + named("auto_cdc", "") + outputs(lake)
    landed = f"{s3.BUCKET}/{db.name}/landed"
    journey.through_kills_ddl_and_expiry(db, lake, text, s3.connect(endpoint), landed, 4, "plain")


def test_two_writers_at_once_write_each_change_once(lake):
    journey.with_two_writers(lake, without_files(lake))


def test_two_writers_in_a_rest_catalog(lake, rest_catalog):
    journey.with_two_writers(lake, without_files(lake))


@pytest.mark.parametrize("flags", [[], ["--once"]], ids=["following", "once"])
def test_storage_that_is_away_is_waited_for(db, lake, endpoint, flags):
    target = int(endpoint.rpartition(":")[2])
    proxy = Proxy(target)
    lake.configure(outputs(lake).replace(endpoint, f"http://127.0.0.1:{proxy.port}"))
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.capture()
    if flags:
        proxy.close()
    with lake.start(*flags, stderr=subprocess.PIPE, text=True) as process:
        limit = threading.Timer(2 * PATIENCE, process.kill)
        limit.start()
        try:
            if not flags:
                assert any("now/t" in line for line in process.stderr)
                proxy.close()
            assert any("trying again in" in line for line in process.stderr)
            proxy = Proxy(target, proxy.port)
            if not flags:
                db.sql("CREATE TABLE u AS SELECT 1 AS id")
                lake.capture()
                assert any("now/u" in line for line in process.stderr)
                process.terminate()
            assert process.wait() == 0
            lake.assert_current("t", "now/t")
        finally:
            limit.cancel()
            process.kill()
            proxy.close()


def test_a_commit_that_spark_overwrites_is_noticed(db, lake, endpoint):
    lake.configure(outputs(lake))
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    table = Delta.open(Storage(lake.storage, load(lake.config).clouds["s3"]), "main/now/t")
    table.commit([], lsn=table.lsn + 1)
    with table.storage.create(f"main/now/t/_delta_log/{table.version:020}.json") as entry:
        entry.write(b'{"commitInfo": {"operation": "OPTIMIZE"}}')
    with pytest.raises(Conflict):
        table.commit([], lsn=table.lsn + 1)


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
