"""Commit times that are 2000-01-01, stand still or step back."""

import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pg_changelog import format_lsn

from lake.harness import AUTO_CDC, HISTORY, values

NOW = datetime.now(UTC)
NEVER_SET = (NOW - datetime(2000, 1, 1, tzinfo=UTC)) / timedelta(days=1)
# How many days ago the second, third and fourth transaction say that they committed.
FALSE_TIMES = {
    "never set": [NEVER_SET] * 3,
    "standing still": [100] * 3,
    "stepping back": [130, 120, 110],
    "yet to come": [-3000] * 3,
}
each_kind = pytest.mark.parametrize("false", FALSE_TIMES.values(), ids=FALSE_TIMES)


def ago(days):
    return NOW - timedelta(days) if days != NEVER_SET else datetime(2000, 1, 1, tzinfo=UTC)


def record(db, lake, days):
    """A history in which transaction number N sets n to N, and says it did so days[N] ago."""
    lake.configure(f'{HISTORY}retention_days = "forever"')
    if not db.value("SELECT to_regclass('t')"):
        db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
        lake.capture()
    for n in range(db.value("SELECT n FROM t") + 1, len(days)):
        db.sql("UPDATE t SET n = %s", n)
    lake.sync()
    delta, rows = lake.delta("cdc/t_changes"), lake.history("t")
    lsns = sorted({row["_commit_version"] for row in rows})
    for row in rows:
        row["_commit_timestamp"] = ago(days[lsns.index(row["_commit_version"])])
    schema = pa.schema(delta.schema().to_arrow())
    write_deltalake(delta, pa.Table.from_pylist(rows, schema), mode="overwrite")
    return lsns


def start(lake, days):
    """The first LSN of the history after expiry."""
    lake.configure(f"{HISTORY}retention_days = {days}")
    lake.sync()
    lake.assert_current("t")
    return lake.history("t")[0]["_commit_version"]


@each_kind
def test_expiry_takes_a_false_time_only_with_a_later_true_one(db, lake, false):
    lsns = record(db, lake, [100, *false, 50, 1])
    assert start(lake, 90) == lsns[0]
    assert start(lake, 40) == lsns[4]


def test_a_history_without_a_true_time_does_not_expire(db, lake):
    lsns = record(db, lake, [NEVER_SET, NEVER_SET, 200, 200])
    assert start(lake, 90) == lsns[0]


@each_kind
def test_queries_do_not_guess_when_such_a_change_happened(db, lake, false):
    lsns = record(db, lake, [100, *false, 50, 1])

    def as_of(days, status=0):
        return lake.run("as-of", "t", "--at", ago(days), "--format", "csv", status=status)

    between = f"from {format_lsn(lsns[1] - 1)} to {format_lsn(lsns[4] - 1)}"
    assert between in as_of(70, status=1).stderr
    assert "is before the history" in as_of(105, status=1).stderr
    assert [as_of(days).stdout for days in (50, 0.5)] == ["id,n\n1,4\n", "id,n\n1,5\n"]

    done = lake.run("audit", "t", "--key", "id=1", "--format", "jsonl")
    lines = [line for line in map(json.loads, done.stdout.splitlines()) if line["column"] == "n"]
    assert [(int(line["new"]), "time" in line) for line in lines] == [
        (n, n not in (1, 2, 3)) for n in range(6)
    ]
    assert "no true commit time" in done.stderr


def test_concurrent_commits_may_overtake_and_equal_each_other(db, lake):
    tick = timedelta(milliseconds=5) / timedelta(days=1)
    record(db, lake, [10, 9, 9, 9 - tick, 9 - tick / 2, 1])
    for moment, n in ((ago(9 - tick / 4), 2), (ago(5), 4)):
        assert lake.run("as-of", "t", "--at", moment, "--format", "csv").stdout == f"id,n\n1,{n}\n"


@each_kind
def test_versions_by_time_follow_each_other(db, lake, false):
    days = [100, *false, 50]
    for count in (2, 5):
        record(db, lake, days[:count])
        lake.configure(
            f'{HISTORY}retention_days = "forever"'
            f'{AUTO_CDC}scd_type = 2\nsequence_by = "_commit_timestamp"'
        )
        lake.sync()
    starts = [*(ago(100) + timedelta(microseconds=n) for n in range(4)), ago(50)]
    assert sorted(values(lake.read("now/t"), "n", "__START_AT", "__END_AT")) == list(
        zip(range(5), starts, [*starts[1:], None], strict=True)
    )
