"""Pages, subscribers, waiting and events."""

import http.client
import random
import signal
import socket

import pytest

from serve.harness import API, next_event
from support.programs import ROOT, changelog, wait_until

MANY = "INSERT INTO t SELECT g, repeat('x', 200) FROM generate_series({}, {}) g".format


def ids(changes):
    return [each["after"]["id"] for each in changes if "after" in each]


@pytest.mark.parametrize("seed", range(2))
def test_pages_of_any_limit_join_into_what_cat_prints(served, seed):
    rng, first = random.Random(seed), 0
    for count in rng.choices([1, 2, 30, 3000], k=12):
        served.db.sql(MANY(first, (first := first + count) - 1))
    served.commit(
        "UPDATE t SET v = 'é' WHERE id < 5", "SELECT pg_logical_emit_message(true, 'p', 'c')"
    )
    served.start()
    assert served.ask().body.decode() == served.cat()
    assert served.ask(text="on").body.decode() == served.cat("--text")

    pages, position = [], "0/0"
    while (page := served.ask(after=position, limit=(limit := rng.choice([1, 3, 3001])))).body:
        pages.append(page.body.decode())
        position, lsns = page.position, [each["lsn"] for each in page.changes]
        assert lsns[-1] == position and lsns.index(position) < limit
        assert len(lsns) >= limit or not served.ask(after=position).body
    assert "".join(pages) == served.cat() and page.position == position


def test_filters_are_cats_and_the_position_passes_what_they_drop(served):
    served.commit(
        "CREATE TABLE u (id int)", MANY(1, 3), "UPDATE t SET v = ''", "INSERT INTO u VALUES (1)"
    )
    served.start()
    for name, value in [("tables", "t"), ("exclude-tables", "t"), ("exclude-columns", "t(v)")]:
        answer = served.ask(**{name: value})
        assert answer.body.decode() == served.cat(f"--{name}", value)
        assert answer.position == served.ask().position
    assert not served.ask(after="latest").body and not served.ask(after="2999-01-01").body


def test_a_subscriber_gets_its_page_until_it_acknowledges_also_across_a_kill(served):
    served.commit("CREATE TABLE u AS SELECT 1 AS id", MANY(1, 2))
    served.start()
    page = served.ask(subscriber="s", tables="t")
    assert ids(page.changes) == [1, 2]
    served.commit(MANY(3, 3))
    served.stop(signal.SIGKILL)
    served.start()
    again = served.ask(subscriber="s")
    assert (again.body, again.position) == (page.body, page.position)
    assert served.metric('subscriber_lag_seconds{subscriber="s"}') > 0

    assert served.ack("s", page.position).json["position"] == page.position
    assert served.ack("s", "0/1").json["position"] == page.position
    served.stop(signal.SIGKILL)
    served.start()
    assert ids(served.ask(subscriber="s").changes) == [3]
    assert "its filter tables" in served.ask(subscriber="s", tables="u", status=409).json["error"]
    served.ack("s", "FF/0", status=400)
    served.ack("other", page.position, status=404)
    served.ask(subscriber="../x", status=400)


def test_retention_keeps_a_subscribers_changes_and_a_lost_position_is_gone(served):
    served.start()
    start = served.ask(subscriber="s").position
    served.ack("s", start)
    for id in range(4):
        served.db.sql(
            "INSERT INTO t SELECT %s, string_agg(md5(g::text), '') FROM generate_series(1, 9000) g",
            id,
        )
    small = ["--segment-size", "64kB", "--retain-size", "64kB"]
    served.capture(*small)
    page = served.ask(subscriber="s")
    assert ids(page.changes) == [0, 1, 2, 3]
    served.ack("s", page.position)
    served.capture(*small)
    for position in start, "0/0":
        assert "after=latest" in served.ask(after=position, status=410).json["hint"]


def test_waiting_ends_with_a_wanted_change_or_in_time_or_when_the_client_leaves(served):
    served.start()
    end = served.ask().position
    assert served.ask(after=end, wait="50ms").position == end
    clients = [served.send("/v1/changes", after=end, tables="t", wait="5min") for _ in range(150)]
    wait_until(lambda: served.metric("waiting") == 150)
    clients.pop().close()
    wait_until(lambda: served.metric("waiting") == 149)
    served.commit("CREATE TABLE u AS SELECT 1 AS id")
    served.commit(MANY(1, 1))
    assert {each.getresponse().read().decode() for each in clients} == {
        served.cat("--since", end, "-t", "t")
    }


def test_a_stalled_reader_holds_up_no_one_and_its_answer_is_visibly_cut(served):
    served.commit(MANY(1, 300_000))
    served.start("--idle-timeout", "1s")
    stalled = served.send("/v1/changes").getresponse()
    served.commit(MANY(0, 0))
    assert ids(served.ask(after=stalled.headers["Changelog-Position"]).changes) == [0]
    assert not served.ask(after="latest", wait="1200ms").body
    wait_until(lambda: "cut off" in served.said)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        stalled.read()
    status = (served.folder / f"/proc/{served.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 60_000


def test_events_go_on_from_the_last_id_also_within_a_transaction(served):
    served.start()
    start = served.ask().position
    events = served.send("/v1/changes", after=start, headers={"Accept": "text/event-stream"})
    response = events.getresponse()
    served.commit(MANY(1, 3))
    found = [next_event(response) for _ in range(3)]
    lsn = found[0][1]["lsn"]
    assert [id for id, _ in found] == [f"{lsn}:0", f"{lsn}:1", lsn]
    assert [change for _, change in found] == served.ask(after=start).changes

    served.commit(MANY(4, 4))
    for last, expected in [(f"{lsn}:1", 3), (lsn, 4)]:
        again = served.send(
            "/v1/changes", format="sse", after=start, headers={"Last-Event-ID": last}
        )
        assert next_event(again.getresponse())[1]["after"]["id"] == expected


@pytest.mark.parametrize(
    "query, words",
    [
        ("table=t", 'unknown parameter "table"'),
        ("tables=", "is empty"),
        ("tables=t%00u", "zero byte"),
        ("tables=%22", "tables is invalid"),
        ("limit=0", "at least 1"),
        ("limit=x", "limit is invalid"),
        ("wait=6min", "at most 300 s"),
        ("after=0/1:2", "whole transactions"),
        ("after=FF/0", "beyond"),
        ("format=xml", "format is invalid"),
        ("exclude-columns=t(id)", "key column"),
    ],
)
def test_a_bad_parameter_is_named(served, query, words):
    served.start()
    assert words in served.ask(f"/v1/changes?{query}", status=400).json["error"]


def test_limits_refuse_at_once(served):
    served.start("--max-connections", "2")
    served.ack("s", "0/1", body=b"x" * 2000, status=413)
    served.ask("/v2", status=404)
    served.ask("/v1/changes", "DELETE", status=405)
    assert served.send("/healthz", headers={"Long": "x" * 40000}).getresponse().status == 431
    with socket.create_connection(("127.0.0.1", served.port)) as old:
        old.sendall(b"GET /v1/changes HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert b" 505 " in old.makefile("rb").readline()
    wait_until(lambda: served.send("/healthz").getresponse().status == 200)
    idle = [socket.create_connection(("127.0.0.1", served.port)) for _ in range(2)]
    assert served.ask(status=503).headers["Retry-After"]
    for each in idle:
        each.close()


def test_tables_are_current_and_health_follows_the_log(served):
    served.start()
    served.commit(
        "CREATE TABLE gone (id int)",
        "CREATE TABLE p (id int) PARTITION BY LIST (id)",
        "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT",
    )
    assert [each["table"] for each in served.ask("/v1/tables").json["tables"]] == ["t", "gone", "p"]
    served.commit(
        "DROP TABLE gone, p1; ALTER TABLE t RENAME TO u; ALTER TABLE u ADD n numeric(5, 2)"
    )
    u, p = served.ask("/v1/tables").json["tables"]
    assert (u["table"], u["key"], p["table"]) == ("u", ["id"], "p")
    assert u["columns"][2] == {"id": 3, "name": "n", "type": "numeric(5,2)", "not_null": False}
    served.ask("/healthz")
    served.log.rename(served.folder / "elsewhere")
    assert str(served.log) not in served.ask("/healthz", status=503).body.decode()


def test_the_description_is_served_and_has_every_parameter(served):
    served.start()
    assert served.ask("/v1/openapi.yaml").body == (ROOT / "formats/openapi.yaml").read_bytes()
    source = (ROOT / "src/sink/serve/changes.c").read_text()
    described = API["paths"]["/v1/changes"]["get"]["parameters"]
    assert [line.split('"')[1] for line in source.splitlines() if " OPTION(" in line] == [
        each["name"] for each in described if each["in"] == "query"
    ]
    assert (
        "could not listen"
        in changelog(
            "serve", "--log", served.log, "--listen", f"127.0.0.1:{served.port}", status=1
        ).stderr
    )


def test_a_subscribers_first_request(served):
    served.commit(*(f"INSERT INTO t VALUES ({id})" for id in range(4)))
    served.start()
    served.ask(subscriber="s", exclude_columns="t(typo)", status=400)
    page = served.ask(subscriber="s", exclude_columns="t(v)", limit=3)
    for limit in 1, 100:
        again = served.ask(subscriber="s", limit=limit)
        assert (again.position, again.body) == (page.position, page.body)
    assert served.ask(subscriber="new", after="latest").body == b""
    assert served.ask(subscriber="new").body == b""
