"""A log, a lake and a target of format 1 open whole, and can be carried on."""

import shutil

import pytest

from format.stores import (
    COPIED,
    GOLDEN,
    LAKE_CONFIG,
    STREAM_TABLES,
    answers_of_lake,
    answers_of_log,
    rows_of,
)
from support.programs import changelog, read_changes


@pytest.fixture
def folder(tmp_path):
    for store in ("log", "lake"):
        shutil.copytree(GOLDEN / store, tmp_path / store)
    (tmp_path / "lake.toml").write_text(LAKE_CONFIG)
    return tmp_path


def expected(store):
    return {file.name: file.read_text() for file in (GOLDEN / "answers").glob(f"{store}*")}


def test_the_log_and_its_subscriber(folder):
    assert answers_of_log(folder) == expected("log")


def test_the_lake_answers_and_goes_on(folder):
    assert answers_of_lake(folder) == expected("lake")


def test_the_target_and_its_stream_tables_go_on(db, tmp_path):
    """The expected rows are what the source gave."""
    shutil.copytree(GOLDEN / "target" / "log", tmp_path / "log")
    db.psql(GOLDEN / "target" / "dump.sql")
    said = changelog("apply", "--log", tmp_path / "log", "-d", db.dsn, "--once").stderr
    assert "warning" not in said
    tables = {name: f"TABLE {name}" for name in [*COPIED, *STREAM_TABLES]}
    assert {"target.txt": rows_of(db, tables)} == expected("target")
    assert db.value("SELECT nextval('customers_id_seq')") == 4


def test_each_segment_reads_alone(folder):
    segments = sorted((folder / "log").glob("*.frames"))
    assert len(segments) > 2
    changes = [change for segment in segments for change in read_changes(segment)]
    assert changes == read_changes(folder / "log")


def test_capture_knows_the_log_and_its_source(folder, db):
    before = read_changes(folder / "log")
    where = ["-d", db.dsn, "--slot", "golden", "--log", folder / "log"]
    said = changelog("capture", *where, "--once", status=1).stderr
    assert "cluster" in said
    assert read_changes(folder / "log") == before
