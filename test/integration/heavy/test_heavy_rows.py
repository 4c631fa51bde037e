"""Rows beyond PostgreSQL's 1 GB for a message arrive whole. Each test needs some 4 GB of memory."""

import pytest
from pg_changelog import Reader

from support.programs import ROOT, changelog

EXPECTED = {
    "huge-row": [
        {"id": 1, "a": 360_000_000, "b": 360_000_000, "c": 360_000_000},
        {"id": 2, "a": "after", "b": None, "c": None},
    ],
    "huge-value": [{"id": 1, "b": 540_000_000}, {"id": 2, "b": b"after"}],
}


def in_short(value):
    """A long value becomes the number of its letters a, which must be all of them."""
    if not isinstance(value, str | bytes) or len(value) < 100:
        return value
    assert value.count("a" if isinstance(value, str) else b"a") == len(value)
    return len(value)


def rows_of(source):
    with Reader(source) as reader:
        return [{k: in_short(v) for k, v in each.after.items()} for each in reader if each.after]


@pytest.mark.parametrize("name", EXPECTED)
def test_through_the_stream_the_log_and_a_snapshot(db, tmp_path, name):
    slot = db.create_slot()
    capture = ["capture", "-d", db.dsn, "--slot", db.name, "--log", tmp_path / "log", "--once"]
    changelog(*capture)
    db.psql(ROOT / "test" / "cases" / "heavy" / f"{name}.sql")
    assert rows_of(slot.receive(tmp_path / "changes.bin")) == EXPECTED[name]

    changelog(*capture)
    changelog("resnapshot", "-d", db.dsn, "--log", tmp_path / "log", "t")
    assert rows_of(tmp_path / "log") == 2 * EXPECTED[name]
