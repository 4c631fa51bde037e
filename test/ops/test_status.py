import os
import re
import shlex
import subprocess

import pytest

from ops.site import Site
from support.programs import CHANGELOG, PATIENCE, ROOT, changelog, run, wait_until

ROWS = "INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 2000) g"


@pytest.fixture
def behind(site, db):
    """Subscriber `slow` has not read one transaction, and the slot has not read another."""
    db.sql("CREATE TABLE t (id int, v text)")
    site.capture()
    changelog("cat", site.log, "--subscriber=slow")
    db.sql(ROWS)
    site.capture()
    changelog("cat", site.log, "--subscriber=quick")
    db.sql(ROWS)
    return site


def samples(text):
    """{(metric, subscriber): value}, after checking the layout."""
    found, families = {}, []
    for line in text.splitlines():
        if line.startswith("# TYPE"):
            assert line.split()[2] not in families
            families.append(line.split()[2])
        elif not line.startswith("# HELP"):
            name, labels, value = re.fullmatch(r"(\w+)\{(.*)\} ([\d.]+)", line).groups()
            assert name == families[-1]
            subscriber = re.search(r'subscriber="(.*)"', labels)
            found[name, subscriber and subscriber[1]] = float(value)
    return found


def test_the_figures_agree_with_the_server_and_the_log(behind, db):
    query = """SELECT confirmed_flush_lsn::text, pg_current_wal_flush_lsn() - confirmed_flush_lsn,
        pg_current_wal_flush_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = %s"""
    [before] = db.sql(query, behind.slot)
    found = behind.status()
    [after] = db.sql(query, behind.slot)

    slot = found["slot"]
    assert (found["ok"], found["problems"]) == (True, [])
    assert (slot["confirmed_lsn"], slot["active"], slot["room_bytes"]) == (before[0], False, None)
    assert 100_000 < before[1] <= slot["lag_bytes"] <= after[1]
    assert before[2] <= slot["retained_bytes"] <= after[2]
    assert slot["lag_seconds"] > 0
    quick, slow = found["subscribers"]
    assert (quick["position"], quick["lag_bytes"]) == (found["log"]["last_lsn"], 0)
    assert 30_000 < slow["lag_bytes"] < found["log"]["size_bytes"]
    assert slow["lag_seconds"] > quick["lag_seconds"] == 0

    text = behind.run("status").stdout
    assert f"Slot {behind.slot}: inactive\n  confirmed     {before[0]}\n" in text
    assert f"lag           {slow['lag_bytes'] / 1024:.1f} kB, " in text

    metrics = samples(behind.run("status", "-f", "prometheus").stdout)
    assert metrics["changelog_subscriber_lag_bytes", "slow"] == slow["lag_bytes"]
    assert metrics["changelog_log_size_bytes", None] == found["log"]["size_bytes"]
    assert metrics["changelog_slot_lag_bytes", None] >= slot["lag_bytes"]
    assert ("changelog_slot_room_bytes", None) not in metrics


def test_thresholds(behind):
    for flag, low, high in [
        ("--max-lag", "0s", "1d"),
        ("--max-lag-bytes", "10kB", "1TB"),
        ("--max-retained", "10000", "1 TiB"),
        ("--max-log-size", "1k", "0.5GB"),
        ("--max-subscriber-lag", "0s", "1d"),
        ("--max-subscriber-lag-bytes", "1kB", "1GB"),
    ]:
        [problem] = behind.status(flag, low, status=1)["problems"]
        assert f"{flag} is" in problem
        assert behind.status(flag, high)["ok"]
    assert "not being read" in behind.run("status", "--require-active", status=1).stderr


def test_a_running_capture_of_quiet_tables_has_no_lag(behind, db):
    with behind.capturing():
        wait_until(
            lambda: behind.status("--require-active")["slot"]["lag_seconds"] == 0, "no lag at all"
        )
        assert behind.status("--no-server", "--require-active")["log"]["active"]


def test_a_lag_that_is_unknown_fails_its_threshold(behind, db):
    argv = [CHANGELOG, "status", "--slot", behind.slot]
    assert "Log" not in run(*argv, env=db.env).stdout
    assert "is unknown" in run(*argv, "--max-lag=1d", env=db.env, status=1).stderr


def test_what_is_broken_needs_no_threshold(behind, db):
    db.sql(ROWS)
    behind.capture("--segment-size=1kB", "--max-size=2kB")
    behind.lose(ROWS)
    found = behind.status(status=1)
    assert found["slot"]["lost"]
    assert f'slot "{behind.slot}" has moved past the end of the log' in found["problems"]
    assert 'subscriber "slow" has missed changes that retention removed' in found["problems"]

    behind.run("drop", "--yes")
    assert not behind.status(status=1)["slot"]["exists"]


def test_room_invalidation_and_a_stopped_server(start_server, tmp_path):
    server = start_server({"max_slot_wal_keep_size": "32MB"})
    folder = tmp_path / 'a "b\\\n\udcff'
    folder.mkdir()
    site = Site(server.create_database(), folder)
    site.db.sql("CREATE TABLE t (id int)")
    site.capture()
    changelog("cat", site.log, "--subscriber=s")
    assert 16 << 20 < site.status("--min-room=16MB")["slot"]["room_bytes"] <= 48 << 20
    assert "--min-room" in site.status("--min-room=1GB", status=1)["problems"][0]

    metrics = samples(site.run("status", "-f", "prometheus").stdout)
    rules = (ROOT / "contrib/monitoring/alerts.yml").read_text()
    assert set(re.findall(r"\bchangelog_\w+", rules)) <= {name for name, _ in metrics}

    site.invalidate()
    found = site.status(status=1)
    assert found["problems"] == [f'slot "{site.slot}" is invalidated']
    assert (found["slot"]["lost"], found["slot"]["lag_bytes"]) == (True, None)
    assert "is invalidated" in site.run("doctor", status=1).stdout
    assert "is invalidated" in site.run("verify").stderr
    assert "lost already" in site.run("drop", "--yes").stdout

    server.stop()
    found = site.status(status=1)
    assert found["slot"] is None
    assert found["log"]["path"].endswith('a "b\\\n\\xff/log')
    metrics = samples(site.run("status", "-f", "prometheus", status=1).stdout)
    assert metrics["changelog_status_up", None] == 0
    assert site.status("--no-server")["ok"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("status", "give --log or --slot"),
        ("status -l x --format=xml", "choose text, json or prometheus"),
        ("status -l x --max-lag=5", "Give a duration"),
        ("status -l x --max-retained=-1GB", "give a size"),
        ("status -l x --max-retained=1XB", "give a size"),
        ("status -S x --max-log-size=1GB", "needs --log"),
        ("status -l x --no-server --min-room=1GB", "needs the server"),
        ("verify", "no log given"),
        ("verify -l x --max-keys=many", "give a whole number"),
        ("drop", "give --log or --slot"),
        ("drop x", "no operands"),
        ("doctor -l x -o tables=t", "its own plugin options"),
    ],
)
def test_bad_usage(db, args, words):
    assert words in run(CHANGELOG, *args.split(), env=db.env, status=2).stderr


def unit_command(name, slot, state):
    """The words of a unit's ExecStart, with the expansions that systemd would make."""
    units = ROOT / "contrib/systemd"
    [line] = re.findall(r"^ExecStart=(.*)", (units / name).read_text(), re.M)
    options = re.findall(r'^(\w+_OPTIONS)="(.*)"', (units / "example.env").read_text(), re.M)
    for old, new in [
        ("/usr/local/bin/changelog", str(CHANGELOG)),
        ("%S", str(state)),
        ("%i", slot),
        *((f"${variable}", words) for variable, words in options),
        ("$$", "$"),
    ]:
        line = line.replace(old, new)
    return shlex.split(line)


def test_the_commands_of_the_systemd_units(site, db, tmp_path):
    db.sql("CREATE TABLE t (id int)")
    (tmp_path / "changelog").mkdir()
    env = {**db.env, "METRICS_DIR": os.fspath(tmp_path)}

    def metrics():
        run(*unit_command("changelog-metrics@.service", site.slot, tmp_path), env=env)
        return samples((tmp_path / f"changelog_{site.slot}.prom").read_text())

    assert metrics()["changelog_status_up", None] == 0
    capture = subprocess.Popen(
        unit_command("changelog-capture@.service", site.slot, tmp_path), env=env
    )
    try:
        wait_until(lambda: metrics().get(("changelog_slot_active", None)), "capture to start")
    finally:
        capture.terminate()
        assert capture.wait(PATIENCE) == 0
