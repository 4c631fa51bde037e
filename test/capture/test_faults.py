"""Each write, sync and rename fails in its turn. The error is clear, and nothing is lost."""

import itertools
import json
import shutil
import subprocess

import pytest

from capture.harness import complete_up_to, numbered_table
from support.programs import CHANGELOG, PATIENCE, changelog, read_changes
from support.slot import lsn_number


class Faults:
    def __init__(self, injector, folder, full):
        self.mark = folder / "failed"
        self.cause = "No space left on device" if full else "Input/output error"
        self.env = {"LD_PRELOAD": str(injector), "FAULT_MARK": str(self.mark)}
        self.env |= {"FAULT_FULL": "1"} if full else {}
        self.stride = 3 if full else 1

    def run(self, call, argv, env, stdout=subprocess.DEVNULL, may_go_on=False):
        """Returns whether the command got as far as that call, which it must then report."""
        self.mark.unlink(missing_ok=True)
        done = subprocess.run(
            [str(word) for word in argv],
            env=env | self.env | {"FAULT_AT": str(call)},
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            timeout=PATIENCE,
        )
        if not self.mark.exists():
            assert done.returncode == 0, done.stderr
            return False
        assert self.cause in done.stderr, (call, done.stderr)
        if not (may_go_on and done.returncode == 0):
            assert done.returncode == 1, (call, done.stderr)
            assert "error: could not " in done.stderr, (call, done.stderr)
        return True


@pytest.fixture(params=["one call fails", "the disk is full"])
def faults(request, injector, tmp_path):
    return Faults(injector, tmp_path, full="full" in request.param)


def test_the_first_run(db, capture, faults):
    numbered_table(db, "a", 3)
    numbered_table(db, "b", 3)
    for call in itertools.count(1, faults.stride):
        if not faults.run(call, capture.argv("--once"), db.env):
            break
        db.sql("UPDATE a SET note = md5(note) WHERE id = 1")
        capture.once()
        capture.assert_matches("a", "b")
        capture.slot.drop()
        shutil.rmtree(capture.log)
    assert call > 30


@pytest.mark.parametrize("window", ["0", "64kB"])
def test_following(db, capture, faults, window):
    numbered_table(db, "t", 0)
    capture.flags += ["--segment-size", "2kB", "--catch-up-window", window]
    capture.once()
    numbers = itertools.count(0, 100)
    for call in itertools.count(1):
        for first in itertools.islice(numbers, 2):
            db.sql(
                f"INSERT INTO t SELECT i, md5(i::text) FROM generate_series({first}, {first}+99) i"
            )
        was_hit = faults.run(call, capture.argv("--once"), db.env)
        assert lsn_number(capture.slot.confirmed_lsn()) <= complete_up_to(capture.log)
        capture.once()
        if not was_hit:
            break
    assert call > 12
    assert len(capture.assert_matches("t")) == 1 + 200 * call


def test_a_reload(db, capture, faults):
    numbered_table(db, "t", 3)
    capture.once()
    for call in itertools.count(1, faults.stride):
        capture.resnapshot("t", "--no-wait")
        db.sql("INSERT INTO t VALUES (%s)", -call)
        # A copy that cannot be stored fails its request, and the stream goes on.
        was_hit = faults.run(call, capture.argv("--once"), db.env, may_go_on=True)
        capture.once()
        if not was_hit:
            break
    assert call > 20
    inserts = sum(change["op"] == "insert" for change in capture.assert_matches("t"))
    assert inserts == db.value("SELECT count(*) FROM t") - 3


def test_a_subscriber(db, capture, faults, tmp_path):
    numbered_table(db, "t", 3)
    capture.once()
    output = tmp_path / "output"
    expected = read_changes(capture.log, "--exclude-columns", "t(note)")
    for call in itertools.count(1):
        flags = ["--subscriber", f"s{call}", "--tables", "t", "--exclude-columns", "t(note)"]
        with output.open("wb") as file:
            argv = [CHANGELOG, "cat", capture.log, "--format", "jsonl", "--text", *flags]
            if not faults.run(call, argv, db.env, stdout=file):
                break
        again = read_changes(capture.log, *flags)
        assert (again or [json.loads(line) for line in output.read_text().splitlines()]) == expected
    assert call > 8


def test_the_spool(db, faults, tmp_path):
    db.sql("CREATE TABLE t (v text)")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES ('first')")
    db.sql("INSERT INTO t SELECT repeat(g::text, 3000000) FROM generate_series(1, 4) g")
    stream = slot.receive(tmp_path / "changes.bin", "compression=none", "max-frame-size=4MB")
    env = db.env | {"TMPDIR": str(tmp_path)}
    for call in itertools.count(1):
        if not faults.run(call, [CHANGELOG, "cat", stream], env):
            break
    assert call > 4
    assert list(tmp_path.glob("changelog-spool*")) == []
    assert changelog("cat", stream).stdout.count("insert") == 5
