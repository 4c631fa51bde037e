"""The programs in contrib/examples, which `make examples` builds."""

import json
import subprocess
from contextlib import contextmanager

from support.programs import BUILD, PATIENCE, run, wait_until
from support.slot import lsn_number

PRINT_FILE = BUILD / "examples" / "print_file"
STREAM_LIVE = BUILD / "examples" / "stream_live"


@contextmanager
def streaming(slot, path):
    database = slot.database
    argv = [STREAM_LIVE, f"dbname={database.name}", slot.name]
    with (
        open(path, "ab") as out,
        subprocess.Popen(argv, stdout=out, stderr=subprocess.PIPE, env=database.env) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
    slot.wait_until_free()


def wait_for_confirmation(process, slot):
    end = lsn_number(slot.database.lsn())
    wait_until(lambda: process.poll() is not None or lsn_number(slot.confirmed_lsn()) >= end)
    assert process.poll() is None, process.stderr.read()


def test_print_file(shop):
    lines = run(PRINT_FILE, shop).stdout.splitlines()
    assert len(lines) == 6
    assert lines[3] == "update public.orders id='1' status='shipped' total='10.50'"
    assert lines[5] == "delete public.users id='1' name=unknown password=unknown"
    assert "test_examples.py" in run(PRINT_FILE, __file__, status=1).stderr


def test_stream_live_goes_on_where_it_was_killed(db, tmp_path):
    db.sql("CREATE TABLE t (id int)")
    slot = db.create_slot()
    output = tmp_path / "changes.jsonl"
    for first, last in [(1, 3), (4, 70000)]:
        with streaming(slot, output) as process:
            db.sql("INSERT INTO t SELECT generate_series(%s, %s)", first, last)
            wait_for_confirmation(process, slot)
    ids = [json.loads(line)["after"]["id"] for line in output.read_text().splitlines()]
    assert ids == list(range(1, 70001))


def test_stream_live_confirms_nothing_that_it_could_not_write(db):
    db.sql("CREATE TABLE t (id int)")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES (1)")
    with streaming(slot, "/dev/full") as process:
        assert process.wait(PATIENCE) == 1
        assert b"could not write" in process.stderr.read()
    assert [change["after"] for change in slot.changes()] == [{"id": "1"}]
