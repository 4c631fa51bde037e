"""A log that has filled a real, small disk recovers once its subscriber reads on."""

import subprocess
from pathlib import Path

import pytest

from capture.harness import numbered_table
from support.programs import changelog, read_changes, wait_until

ROWS = 60_000


@pytest.fixture
def disk(tmp_path):
    """A file system of 1 MB in a namespace of its own, which needs no privilege."""
    script = f"mount -t tmpfs -o size=1m tmpfs '{tmp_path}' && echo mounted && cat"
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


@pytest.fixture
def stuck(db, disk, capture):
    """A capture with more to store than fits, and a subscriber that has read nothing."""
    numbered_table(db, "t", 0)
    capture.log = disk / "log"
    capture.flags += ["--segment-size", "64kB", "--retain-size", "128kB"]
    capture.once()
    changelog("subscribers", "--log", capture.log, "add", "a", "start")
    for first in range(0, ROWS, 1000):
        db.sql(
            "INSERT INTO t SELECT i, md5(i::text) FROM generate_series(%s, %s + 999) i",
            first,
            first,
        )
    return capture


def read_on(capture):
    changes = read_changes(capture.log, "--subscriber", "a")
    return [int(each["after"]["id"]) for each in changes if "after" in each]


def test_single_runs(stuck):
    assert "No space left on device" in stuck.once(status=1)
    ids = []
    for _ in range(5):
        ids += read_on(stuck)
        stuck.once(status=None)
    assert ids == list(range(ROWS))


def test_a_running_capture_waits_for_room(stuck):
    def says_why():
        said = changelog("status", "--log", stuck.log, "--no-server", status=None).stderr
        return "capture has failed, and is trying again" in said

    process = stuck.start()
    process.until(says_why, "status shows the failure")
    ids = []
    process.until(lambda: ids.extend(read_on(stuck)) or len(ids) >= ROWS, "all is read")
    assert ids == list(range(ROWS))
    wait_until(lambda: not says_why(), "status to be green")
    process.stop()


@pytest.mark.parametrize("filter_size", [1, 3000])
def test_a_position_is_saved_without_a_free_block(stuck, disk, filter_size):
    changelog("subscribers", "--log", stuck.log, "filter", "a", "-T", "x" * filter_size)
    stuck.once(status=1)
    with pytest.raises(OSError, match="No space"):
        (disk / "other").write_bytes(bytes(1 << 20))
    assert read_on(stuck)
    assert read_on(stuck) == []
    changelog("subscribers", "--log", stuck.log, "move", "a", "start")
    assert read_on(stuck)
