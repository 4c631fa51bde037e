"""One table of spellings, held against every place that reads a duration, a point or a size."""

import importlib.util
import os
import shutil
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from pg_changelog import parse_lsn
from pg_changelog.lake import config
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.query.point import parse_point

from lake.harness import HISTORY
from log.writer import WriterError, segments, write_log
from support.programs import ROOT, changelog, read_changes

HOUR, DAY = 3600, 86400
# In seconds.
DURATIONS = {
    "500ms": 0.5,
    "250 msecs": 0.25,
    "2000 microseconds": 0.002,
    "90s": 90,
    "45m": 2700,
    "1.5h": 1.5 * HOUR,
    ".5d": DAY / 2,
    "1h30m": 1.5 * HOUR,
    " 1H 30 Min ": 1.5 * HOUR,
    "2\u00a0hours": 2 * HOUR,
    "1w": 7 * DAY,
    "2 weeks 1 day": 15 * DAY,
    "1000000000ms": 1_000_000,
}
NOT_DURATIONS = ["", "5", "6M", "1h 6M", "1 month", "1y", "h", "1.2.3s", "1h 5", "1e3s", "5 miles"]

TEN = datetime(2021, 3, 1, 10, tzinfo=UTC)
TIMES = {
    "2021-03-01T10:00:00Z": TEN,
    "\ufeff2021/3/1 10:00 utc\r\n": TEN,
    "2021-03-01 15:30+05:30": TEN,
    "2021-03-01 15:30 +0530": TEN,
    "2021-03-01 15:30 +530": TEN,
    "2021-03-01t05:00:00-5": TEN,
    "2021-03-01 10:00:00,25 GMT": TEN.replace(microsecond=250000),
    "2021-03-01 10:00:00.9999999Z": TEN.replace(microsecond=999999),
    "2021-03-01 -10": TEN,
}
NOT_POINTS = [
    *("0", "12/25", "03/04/2021", "2021-02-30", "2021-03-01 10:00+24", "2021-03-01 10:00:5"),
    *("10:00 pm", "10:00 CST", "0/", "0/123456789", "123456789/0", "0/1:", "0/1:x", "latest 1h"),
]

SIZES = {"4096": 4096, "2k": 2048, " 1.5 kB ": 1536, "3KiB": 3072, ".5MB": 1 << 19, "1gb": 1 << 30}
NOT_SIZES = ["", "kB", "-1", "1XB", "1 kB 2", "99999999999TB"]


@pytest.fixture
def log(tmp_path):
    return shutil.copytree(ROOT / "formats/golden/log", tmp_path / "log")


def spark_times():
    path = ROOT / "contrib/spark/changelog_spark/times.py"
    specification = importlib.util.spec_from_file_location("times", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def lake_history(folder, key, text):
    path = folder / "lake.toml"
    path.write_text(f'log = "l"\nstorage = "s"\n{HISTORY}{key} = "{text}"')
    return config.load(path).change_history.of(("public", "t"))


def retention_removes(log, age, written_ago):
    """Whether `retain-age` removes segments that were last written so many seconds ago."""
    for subscriber in (log / "subscribers").glob("*"):
        subscriber.unlink()
    before = segments(log)
    for segment in before:
        os.utime(segment, (time.time() - written_ago,) * 2)
    write_log(log, retain_age=age)
    return not before[0].exists()


def status_of(log, *flags):
    return changelog("status", "--log", log, "--no-server", *flags, status=None)


@pytest.mark.parametrize(("text", "seconds"), [*DURATIONS.items(), ("0", 0)])
def test_durations(log, tmp_path, text, seconds):
    assert status_of(log, "--max-subscriber-lag", text).returncode in (0, 1)
    assert not retention_removes(log, text, seconds - 600)
    assert retention_removes(log, text, seconds + 600)
    assert lake_history(tmp_path, "batch_interval", text).batch_interval == seconds
    assert spark_times().interval(text) == f"{seconds * 1000:.0f} milliseconds"
    assert spark_times().option(text) == f"{seconds * 1000:.0f}ms"


@pytest.mark.parametrize(("text", "seconds"), DURATIONS.items())
def test_durations_before_now(log, text, seconds):
    changelog("cat", log, "--since", f"{text} ago")
    earliest, found, latest = datetime.now(UTC), parse_point(f"{text} ago"), datetime.now(UTC)
    assert earliest <= found + timedelta(seconds=seconds) <= latest


@pytest.mark.parametrize("text", ["500ms", "1.5h", "1w"])
def test_the_lakes_retention_takes_durations(tmp_path, text):
    assert lake_history(tmp_path, "retention_days", text).retention_days == DURATIONS[text] / DAY


@pytest.mark.parametrize("text", NOT_DURATIONS)
def test_what_is_no_duration(log, tmp_path, text):
    assert status_of(log, "--max-subscriber-lag", text).returncode == 2
    with pytest.raises(WriterError, match="invalid value for retain-age"):
        write_log(log, retain_age=text)
    with pytest.raises(LakeError, match="batch_interval"):
        lake_history(tmp_path, "batch_interval", text)
    with pytest.raises(ValueError):
        spark_times().interval(text)


def test_spark_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pg_changelog._native", None)
    times = spark_times()
    for text in ("5 seconds", "interval 1 minute 30 seconds", "1 WEEK", "500 milliseconds"):
        assert times.interval(text) == text
    assert [times.option(text) for text in ("7d", "1000")] == ["7d", "1000"]
    with pytest.raises(ValueError, match="install the Python package"):
        times.interval("1.5h")
    with pytest.raises(ValueError, match="minutes or months"):
        times.option("6M")


@pytest.mark.parametrize(("text", "moment"), TIMES.items())
def test_times(log, text, moment):
    assert read_changes(log, "--until", text) == []
    assert parse_point(text) == moment


def test_positions(log):
    changes = read_changes(log)
    index, change = next((i, each) for i, each in enumerate(changes) if each["seq"] == 1)
    text = f" {change['lsn'].lower()}:1\n"
    assert read_changes(log, "--until", text) == changes[: index + 1]
    assert (parse_point(text), parse_point(text).seq) == (parse_lsn(change["lsn"]), 1)


@pytest.mark.parametrize("text", ["latest", " LATEST\n"])
def test_latest(log, text):
    changelog("cat", log, "--until", text)
    assert parse_point(text) is None


@pytest.mark.parametrize("text", [*NOT_POINTS, *NOT_DURATIONS])
def test_what_is_no_point(log, text):
    with pytest.raises(ValueError) as refusal:
        parse_point(text)
    assert str(refusal.value) in changelog("cat", log, "--since", text, status=2).stderr


@pytest.mark.parametrize(("text", "size"), SIZES.items())
def test_sizes(db, log, text, size):
    stored = sum(segment.stat().st_size for segment in segments(log))
    assert status_of(log, "--max-log-size", text).returncode == (stored > size)
    write_log(log, segment_size=text, retain_size=text)
    if size <= 64 << 20:
        db.create_slot().get(f"max-frame-size={text}")


@pytest.mark.parametrize("text", NOT_SIZES)
def test_what_is_no_size(db, log, text):
    assert status_of(log, "--max-log-size", text).returncode == 2
    with pytest.raises(WriterError, match="invalid value for max-size"):
        write_log(log, max_size=text)
    with pytest.raises(Exception, match='invalid value for option "max-frame-size"'):
        db.create_slot().get(f"max-frame-size={text}")
