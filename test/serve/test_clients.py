"""`changelog cat` and the Python reader, with a URL in place of a log."""

import json
import re
import signal
import subprocess
import threading

import pyarrow as pa
import pytest
from pg_changelog import Error, Exporter, History, Reader

from support.programs import CHANGELOG, PATIENCE, ROOT, changelog, wait_until

CASES = sorted((ROOT / "test/cases").glob("*.sql"))


def cat(served, *flags, **options):
    return changelog("cat", served.url, "--format", "jsonl", *flags, **options)


def insert(served, *ids):
    served.commit(*(f"INSERT INTO t VALUES ({id})" for id in ids))


@pytest.mark.parametrize("case", [c for c in CASES if "many" not in c.stem], ids=lambda c: c.stem)
def test_frames_lose_nothing(served, case):
    served.commit("DROP TABLE t")
    served.db.psql(case)
    served.capture()
    served.start()
    assert cat(served).stdout == served.cat()


def test_cats_options(served):
    insert(served, 1, 2)
    served.commit("CREATE TABLE u AS SELECT 1 AS id; INSERT INTO t VALUES (3), (4)")
    served.start()
    last = json.loads(served.cat().splitlines()[-1])
    for flags in (
        ["-t", "t"],
        ["--since", f"{last['lsn']}:1"],
        ["--since", "latest"],
        ["--since", "1 hour ago"],
        ["--until", "latest", "-f"],
    ):
        assert cat(served, *flags).stdout == served.cat(*flags), flags
    assert cat(served, "--subscriber", "s", "-t", "t").stdout.count("insert") == 4
    insert(served, 5)
    assert cat(served, "--subscriber", "s").stdout.count("\n") == 1
    assert cat(served, "--subscriber", "s").stdout == ""
    assert "409: subscriber" in cat(served, "--subscriber", "s", "-t", "u", status=1).stderr
    served.stop()
    assert "could not read from the server" in cat(served, status=1).stderr


def test_following_goes_on_through_a_restart(served):
    served.start()
    argv = [CHANGELOG, "cat", served.url, "-F", "jsonl", "-f", "--subscriber", "s"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as follower:
        limit = threading.Timer(PATIENCE, follower.kill)
        limit.start()
        inserts = (json.loads(line) for line in follower.stdout if b'"insert"' in line)
        insert(served, 1)
        assert next(inserts)["after"]["id"] == 1
        served.stop(signal.SIGKILL)
        insert(served, 2)
        served.start()
        assert next(inserts)["after"]["id"] == 2
        wait_until(lambda: served.metric('subscriber_lag_seconds{subscriber="s"}') == 0)
        follower.terminate()
        assert follower.wait() == 0
        limit.cancel()


def test_the_python_reader(served, monkeypatch):
    insert(served, 1, 2)
    token = served.token("app", "-t", "*", "--subscribers", "s")
    served.start("--tokens", served.tokens)
    with pytest.raises(Error, match="CHANGELOG_TOKEN"):
        Reader(served.url)
    monkeypatch.setenv("CHANGELOG_TOKEN", token)
    changes = list(Reader(served.log))
    assert list(Reader(served.url)) == changes
    assert list(Reader(served.url, after=changes[-2].lsn)) == changes[-1:]
    stream = pa.RecordBatchReader.from_stream(History(served.url, table="t"))
    assert stream.read_all() == pa.table(History(served.log, table="t"))

    with Reader(served.url, subscriber="s", follow=True) as reader:
        assert list(reader) == changes and not reader.wait(0.01)
        insert(served, 3)
        assert reader.wait(PATIENCE) and [each.after["id"] for each in reader] == [3]
        reader.acknowledge()
    with Reader(served.url, subscriber="s", follow=True) as reader:
        insert(served, 4)
        assert sum(b.num_rows for chunk in Exporter(reader) for b in chunk.batches) == 1


def test_the_command_of_the_systemd_unit(served):
    unit = (ROOT / "contrib/systemd/changelog-serve@.service").read_text()
    settings = (ROOT / "contrib/systemd/example.env").read_text()
    [words] = re.findall(r"^ExecStart=\S+ serve (.*)", unit, re.M)
    [options] = re.findall(r'^SERVE_OPTIONS="(.*)"', settings, re.M)
    words = words.replace("$SERVE_OPTIONS", options).replace("%S/changelog/%i", str(served.log))
    served.start(*words.replace(":8080", ":0").split())
    assert served.ask().body.decode() == served.cat()
