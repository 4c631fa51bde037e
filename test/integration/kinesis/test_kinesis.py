"""changelog-kinesis, against moto."""

import itertools
import json
import re
import shlex

import pytest

from integration.kinesis.harness import Feed, moto
from support.programs import ROOT, changelog, read_changes, wait_until
from support.slot import lsn_number


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with moto(tmp_path_factory.mktemp("moto")) as address:
        yield address


@pytest.fixture
def feed(db, tmp_path, endpoint):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, doc text)")
    with Feed(db, tmp_path / "log", endpoint) as made:
        made.capture()
        yield made


def position(change):
    return lsn_number(change["headers"]["changelog.lsn"]), int(change["headers"]["changelog.seq"])


def rows(feed):
    return [change for change in feed.changes() if change["op"] in ("c", "u", "d")]


def test_a_record_is_kafkas_envelope_with_its_key_and_headers(db, feed):
    db.sql("CREATE TABLE long (k text PRIMARY KEY, n numeric(5, 2))")
    db.sql("INSERT INTO long VALUES (repeat('é', 300) || 'a', 1.5), (repeat('é', 300) || 'b', 2)")
    db.sql("INSERT INTO t VALUES (1, 0); UPDATE t SET id = 2")
    db.sql("SELECT pg_logical_emit_message(true, 'p', 'hi')")
    db.sql("ALTER TABLE t ADD extra int")
    feed.send("--decimals", "string")
    first, second, *own = sorted(rows(feed), key=lambda change: (position(change), change["by"]))
    assert first["after"]["n"] == "1.50" and first["by"] != second["by"] and len(first["by"]) <= 256
    assert [(each["by"], each["op"], each["key"]) for each in own] == [
        ('public.t{"id":1}', "c", {"id": 1}),
        ('public.t{"id":1}', "d", {"id": 1}),
        ('public.t{"id":2}', "c", {"id": 2}),
    ]
    assert own[0]["source"]["db"] == db.name and own[0]["after"] == {"id": 1, "n": 0, "doc": None}
    assert json.loads(own[0]["headers"]["changelog.table"])["key"] == ["id"]
    assert {"m", "ddl", "t"} < {each["op"] for each in feed.changes()}
    count = len(feed.records())
    assert feed.send().stderr == "" and len(feed.records()) == count


def test_a_rows_changes_stay_in_order_through_failures_and_kills(db, feed):
    db.sql("CREATE TABLE loose (n int); ALTER TABLE loose REPLICA IDENTITY FULL")
    db.sql("INSERT INTO t SELECT g, 0 FROM generate_series(1, 600) g")
    for n in range(1, 6):
        db.sql("UPDATE t SET n = %s WHERE id %% 20 = 0", n)
        db.sql("INSERT INTO loose SELECT generate_series(1, 3); DELETE FROM loose WHERE n = 1")
    feed.capture()
    feed.front.trouble = 0.3
    for after in (2, 5):
        with feed.start() as process:
            left = itertools.count(after, -1)
            feed.front.on_put = lambda left=left, process=process: next(left) or process.kill()
            assert process.wait() == -9
    feed.front.on_put = lambda: None
    feed.send()

    firsts = {}
    for change in rows(feed):
        firsts.setdefault(change["by"], {}).setdefault(position(change), change["op"])
    loose = firsts.pop("public.loose")
    assert list(loose.values()) == 5 * ["c", "c", "c", "d"]
    assert all(list(seen) == sorted(seen) for seen in firsts.values())
    logged = [c for c in read_changes(feed.log) if c["op"] in ("insert", "update", "delete")]
    assert sorted(itertools.chain(loose, *firsts.values())) == [
        (lsn_number(change["lsn"]), change["seq"]) for change in logged
    ]
    assert len(rows(feed)) > len(logged) and max(map(len, feed.front.requests)) == 500


def test_a_change_that_is_too_large_stops_it_and_is_named(db, feed):
    db.sql("INSERT INTO t SELECT g, 0, repeat('x', 900000) FROM generate_series(1, 6) g")
    db.sql("INSERT INTO t VALUES (7, 0, repeat('x', 1 << 20)); INSERT INTO t VALUES (8)")
    said = feed.send(status=1).stderr
    assert f"table public.t at {read_changes(feed.log)[-1]['lsn']}:0 takes" in said
    feed.send(status=1)
    assert len(rows(feed)) == 6 and max(map(sum, feed.front.requests)) <= 4 << 20

    leave_out = ["filter", f"kinesis-{db.name}", "--exclude-columns", "t(doc)"]
    changelog("subscribers", "--log", feed.log, *leave_out)
    feed.send()
    assert sorted(each["key"]["id"] for each in rows(feed)) == list(range(1, 9))


def test_the_subscriber_keeps_its_filters_and_a_wrong_stream_leaves_none(db, feed):
    assert "cannot use the stream typo" in feed.send("--stream", "typo", status=1).stderr
    assert "typo" not in changelog("subscribers", "--log", feed.log).stdout
    feed.send("--exclude-columns", "t(doc)")
    db.sql("INSERT INTO t VALUES (1, 0, 'secret')")
    assert "exists with no tables" in feed.send("--tables", "t", status=1).stderr
    feed.send()
    assert [each["after"] for each in rows(feed)] == [{"id": 1, "n": 0}]


def test_an_outage_shows_in_status_until_it_is_over(db, feed):
    def status():
        return changelog("status", "-d", db.dsn, "--log", feed.log, status=None).stdout

    unit = (ROOT / "contrib/systemd/changelog-kinesis@.service").read_text()
    [words] = re.findall(r"^ExecStart=\S+ (.*) \$KINESIS_OPTIONS", unit, re.M)
    feed.front.trouble = 1
    db.sql("INSERT INTO t VALUES (1)")
    feed.capture()
    with feed.start(*shlex.split(words.replace("%S/changelog/%i", str(feed.log)))) as process:
        try:
            assert "trying again" in process.stderr.readline()
            wait_until(lambda: (feed.log / f"subscribers/kinesis-{db.name}.health").exists())
            assert f"kinesis-{db.name}" in status()
            feed.front.trouble = 0
            wait_until(lambda: rows(feed))
            process.terminate()
            assert process.wait() == 0 and not list(feed.log.glob("subscribers/*.health"))
        finally:
            process.kill()
