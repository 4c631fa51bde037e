"""A database with one slot and one log, and the commands that look at them."""

import json
import subprocess
from contextlib import contextmanager

from support.programs import CHANGELOG, PATIENCE, run, wait_until


class Site:
    def __init__(self, db, folder):
        self.db = db
        self.log = folder / "log"
        self.slot = f"{db.name}_ops"
        self.flags = []

    def run(self, command, *args, status=0, env=None):
        env = {**self.db.env, **(env or {})}
        return run(CHANGELOG, command, "--log", self.log, *args, status=status, env=env)

    def capture(self, *flags):
        """Catch up. The flags apply from now on."""
        self.flags += flags
        self.wait_until_idle()
        self.run("capture", "--slot", self.slot, "--once", *self.flags)
        self.wait_until_idle()

    @contextmanager
    def capturing(self):
        argv = [CHANGELOG, "capture", "--log", self.log, "--slot", self.slot, *self.flags]
        process = subprocess.Popen(argv, env=self.db.env)
        try:
            wait_until(lambda: self.is_active() or process.poll() is not None, "capture to start")
            yield process
        finally:
            process.kill()
            process.wait(PATIENCE)
        self.wait_until_idle()

    def is_active(self):
        active = "SELECT 1 FROM pg_replication_slots WHERE slot_name = %s AND active"
        return bool(self.db.sql(active, self.slot))

    def wait_until_idle(self):
        wait_until(lambda: not self.is_active(), "the slot to be released")

    def lose(self, script):
        """Make changes that never reach the log."""
        self.capture()
        self.db.psql(script)
        self.db.sql("SELECT pg_replication_slot_advance(%s, %s)", self.slot, self.db.lsn())

    def invalidate(self):
        """Only for a server of the test's own, whose max_slot_wal_keep_size is small."""
        lost = "SELECT wal_status = 'lost' FROM pg_replication_slots WHERE slot_name = %s"
        while not self.db.value(lost, self.slot):
            self.db.lsn()
            self.db.psql("SELECT pg_switch_wal(); CHECKPOINT")

    def verify(self, *args, status=0, env=None):
        """The lines about tables."""
        *lines, summary = self.run("verify", *args, status=status, env=env).stdout.splitlines()
        assert summary.startswith("At ")
        return lines

    def status(self, *args, status=0):
        return json.loads(self.run("status", "--format=json", *args, status=status).stdout)
