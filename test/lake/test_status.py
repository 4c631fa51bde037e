"""What `sync` says while it works, and `status`."""

import json
import os
import pty
import re
import shlex
from datetime import datetime

from pg_changelog import format_lsn
from pg_changelog.lake import cli, sync

from lake.harness import AUTO_CDC, HISTORY
from support.programs import ROOT, run_here

OUTPUTS = f'{HISTORY}{AUTO_CDC}[files]\nenabled = true\npath = "landed"\n'


def status(lake, exits=0):
    tables = json.loads(lake.run("status", "--format", "json", status=exits).stdout)["tables"]
    return {(each["table"], each["output"]): each for each in tables}


def states(lake, exits=0):
    return {key: each["state"] for key, each in status(lake, exits).items()}


def test_each_commit_gets_a_line_and_once_a_summary(db, lake):
    lake.configure(OUTPUTS)
    db.sql("CREATE TABLE t AS SELECT generate_series(1, 1500) AS id")
    lsn = format_lsn(lake.capture())
    *commits, summary = lake.run("sync", "--once").stderr.splitlines()
    line = (
        r"changelog-lake: note: public.t: wrote (\S+) rows \(\S+ kB\) to \S*/(\w+/\w+) in .* (\S+)"
    )
    assert [re.fullmatch(line, each).groups() for each in commits] == [
        ("1,501", "cdc/t_changes", lsn),
        ("1,501", "public/t", lsn),
        ("1,500", "now/t", lsn),
    ]
    assert re.search(r"wrote 4,502 rows \(\S+ kB\) in 3 commits to 3 targets", summary)
    assert "found nothing to write" in lake.run("sync", "--once").stderr


def test_a_terminal_gets_a_bar_for_a_backlog(db, lake, monkeypatch):
    db.sql("CREATE TABLE t (id int)")
    lake.capture()
    db.sql("INSERT INTO t VALUES (1); COMMIT; INSERT INTO t VALUES (2)")
    lake.capture()
    monkeypatch.setattr(sync, "_CHUNK_BYTES", 1)
    master, slave = pty.openpty()
    with open(slave, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", terminal)
        assert cli.main(["sync", str(lake.config), "--once"]) == 0
        shown = os.read(master, 1 << 16).decode()
    os.close(master)
    assert re.search(r"\[[#.]{24}] +\d+% +\d+ rows? read\r\x1b\[K", shown)
    assert shown.rpartition("\x1b[K")[2].startswith("changelog-lake: note: ")


def test_each_table_has_its_own_state_and_lag(db, lake):
    lake.configure(OUTPUTS)
    db.sql('CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE "b""" (id int PRIMARY KEY)')
    lake.capture()
    assert set(states(lake).values()) == {"behind"}
    lake.sync()
    assert len(found := status(lake)) == 6
    for each in found.values():
        assert (each["state"], each["lag_seconds"], each["lag_bytes"]) == ("current", 0, 0)
        assert each["lsn"] == format_lsn(lake.capture())
        assert datetime.fromisoformat(each["last_commit"])

    db.sql("INSERT INTO a VALUES (1)")
    lake.capture()
    for (table, _), each in status(lake).items():
        is_behind = table == "public.a"
        assert (each["state"] == "behind") == (each["lag_seconds"] > 0) == is_behind

    lake.delta("now/a").alter.add_constraint({"small": "id < 0"})
    lake.sync(status=1)
    assert {key for key, state in states(lake, 1).items() if state != "current"} == {
        ("public.a", "auto_cdc")
    }
    text = lake.run("status", status=1).stdout
    assert re.search(r"public.a +auto_cdc +set aside", text) and "checkConstraints" in text
    metrics = lake.run("status", "--format", "prometheus", status=1).stdout.splitlines()
    aside = 'changelog_lake_set_aside{subscriber="lake",table='
    assert f'{aside}"public.a",output="auto_cdc"}} 1' in metrics
    assert rf'{aside}"public.\"b\"\"\"",output="files"}} 0' in metrics

    lake.delta("now/a").alter.drop_constraint("small")
    lake.sync()
    assert set(states(lake).values()) == {"current"}


def test_the_command_of_the_systemd_unit(db, lake):
    unit = (ROOT / "contrib/systemd/changelog-lake@.service").read_text()
    [line] = re.findall(r"^ExecStart=\S+/changelog-lake (.*)", unit, re.M)
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.capture()
    words = shlex.split(line.replace("/etc/changelog/%i", str(lake.folder / "lake")))
    run_here(cli.main, *words, "--once")
    lake.assert_current("t")
