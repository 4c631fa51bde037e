"""Runs capture, and compares what a log implies with the tables."""

import os
import resource
import signal
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from support.programs import CHANGELOG, PATIENCE, changelog, read_changes, run, wait_until
from support.slot import Slot, lsn_number


class Process:
    """A command in the background, whose standard error goes to a file."""

    def __init__(self, argv, env, errors):
        self.errors = errors
        with errors.open("wb") as file:
            self.child = subprocess.Popen([str(word) for word in argv], env=env, stderr=file)

    def said(self):
        return self.errors.read_text()

    def until(self, condition, what):
        """Wait for a condition, and fail at once if the command ends without it."""

        def check():
            ended = self.child.poll() is not None
            result = condition()
            assert result or not ended, f"it ended before {what}:\n{self.said()}"
            return result

        return wait_until(check, what)

    def until_it_says(self, text):
        self.until(lambda: text in self.said(), f"it says {text!r}")

    def until_stopped(self):
        _, status = os.waitpid(self.child.pid, os.WUNTRACED)
        assert os.WIFSTOPPED(status), self.said()

    def send(self, number):
        self.child.send_signal(number)

    def wait(self):
        return self.child.wait(PATIENCE)

    def kill(self):
        assert self.child.poll() is None, f"it ended by itself:\n{self.said()}"
        self.child.kill()
        self.wait()

    def stop(self, number=signal.SIGTERM):
        self.send(number)
        assert self.wait() == 0, self.said()


class Capture:
    """One log, and the slot that feeds it. Its flags are given to every run."""

    def __init__(self, db, folder, probe, flags):
        folder.mkdir()
        self.db = db
        self.folder = folder
        self.log = folder / "log"
        self.slot = Slot(db, f"{db.name}_{folder.name}")
        self.flags = list(flags)
        self.probe = probe
        self.processes = []

    def argv(self, *flags):
        fixed = ["-d", self.db.name, "--slot", self.slot.name, "--log", self.log]
        return [CHANGELOG, "capture", *fixed, *self.flags, *flags]

    def once(self, *flags, status=0):
        """Run to the present, and return the standard error."""
        return run(*self.argv("--once", *flags), env=self.db.env, status=status).stderr

    def once_with_little_room(self, size):
        """Run with a limit on the size of files, which must make it fail."""
        done = subprocess.run(
            [str(word) for word in self.argv("--once")],
            env=self.db.env,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 1, done.stderr
        return done.stderr

    def spawn(self, argv, **probe_settings):
        env = dict(self.db.env)
        if probe_settings:
            env["LD_PRELOAD"] = str(self.probe)
            env |= {f"PROBE_{name.upper()}": str(value) for name, value in probe_settings.items()}
        errors = self.folder / f"errors{len(self.processes)}"
        self.processes.append(Process(argv, env, errors))
        return self.processes[-1]

    def start(self, *flags, **probe_settings):
        return self.spawn(self.argv(*flags), **probe_settings)

    def follow(self, *flags):
        """Start, and wait until the stream is running."""
        process = self.start(*flags)
        process.until_it_says("following slot")
        return process

    def paused_after(self, tables, *flags):
        """Start, and freeze the process once the snapshot has finished so many tables."""
        process = self.start(*flags, stop_after=tables)
        process.until_stopped()
        return process

    def resnapshot_argv(self, *words):
        return [CHANGELOG, "resnapshot", "-d", self.db.name, "--log", self.log, *words]

    def resnapshot(self, *words, status=0):
        return run(*self.resnapshot_argv(*words), env=self.db.env, status=status).stderr

    def catch_up(self, process):
        """Wait until a running capture has confirmed everything so far."""
        end = lsn_number(self.db.lsn())
        process.until(lambda: lsn_number(self.slot.confirmed_lsn()) >= end, "it has caught up")

    def changes(self):
        return read_changes(self.log)

    def work_files(self):
        """What a reload has left in the log's folder."""
        return [path for path in self.log.glob("capture/*") if not path.name.startswith("tables.")]

    def reloads(self):
        """The table and position of each reload, in order."""
        return [(c["table"], c["lsn"]) for c in self.changes() if c.get("reason") == "snapshot"]

    def assert_matches(self, *tables):
        """Check that the log implies exactly these tables as they are, and return its changes."""
        changes = self.changes()
        implied = replay(changes)
        assert sorted(implied) == sorted(tables)
        for table in tables:
            assert implied[table] == live_rows(self.db, table), f"{table} differs"
        return changes

    def close(self):
        for process in self.processes:
            process.child.kill()
            process.wait()


def frozen(row):
    return tuple(sorted(row.items()))


def live_rows(db, table):
    """The rows of a table in the schema public, as PostgreSQL prints their values."""
    quoted = db.value("SELECT quote_ident(%s)", table)
    columns = db.sql(
        "SELECT attname, quote_ident(attname) FROM pg_attribute "
        "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped",
        quoted,
    )
    texts = ", ".join(f"CASE WHEN {q} IS NOT NULL THEN concat({q}) END" for _, q in columns)
    names = [name for name, _ in columns]
    rows = db.sql(f"SELECT {texts} FROM {quoted}")
    return Counter(frozen(dict(zip(names, row, strict=True))) for row in rows)


def replay(changes):
    """The rows that changes imply, by table. It fails if a position repeats or a change misfits.

    Before a table's first reload its changes may concern rows that the log does not have.
    """
    tables = defaultdict(dict)
    loaded = set()
    previous = (0, 0)
    for change in changes:
        position = (lsn_number(change["lsn"]), change["seq"])
        assert position > previous, change
        previous = position
        if "table" not in change or change["op"] == "ddl":
            continue
        rows, strict = tables[change["table"]], change["table"] in loaded
        if change["op"] == "truncate":
            assert "partition" not in change, "the tests truncate only whole tables"
            rows.clear()
            loaded.add(change["table"])
            continue
        row = {}
        if "before" in change:
            key = tuple(change["before"][name] for name in change["key"])
            assert key in rows or not strict, change
            row = rows.pop(key, {})
        if "after" in change:
            row = row | change["after"]
            key = tuple(row[name] for name in change["key"]) or position
            assert key not in rows or not strict, change
            rows[key] = row
    return {table: Counter(map(frozen, rows.values())) for table, rows in tables.items()}


def complete_up_to(log):
    for line in changelog("inspect", log).stdout.splitlines():
        if line.startswith("Complete up to:"):
            return lsn_number(line.split()[-1])
    raise AssertionError("inspect does not say how far the log is complete")


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def numbered_table(db, name, rows):
    db.sql(
        f"CREATE TABLE {name} (id int PRIMARY KEY, note text);"
        f"INSERT INTO {name} SELECT i, md5(i::text) FROM generate_series(1, {rows}) AS i"
    )
