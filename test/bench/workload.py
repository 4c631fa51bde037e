"""The workloads, and the WAL of each, which is written once for all sections."""

import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.checks import check_changelog
from bench.consumers import PUBLICATION, receive
from support.database import Database
from support.programs import BUILD, PG_CONFIG, run
from support.server import Server
from support.slot import Slot

FOLDER = Path(__file__).parent / "workloads"

# The WAL stays in place, and no checkpoint runs while something is timed.
SERVER_SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "16GB", "checkpoint_timeout": "1d"}
PLUGINS = ("pg_changelog", "pgoutput", "wal2json", "decoderbufs", "floor")


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


@dataclass(frozen=True)
class Workload:
    name: str
    transactions: int
    changes_each: int

    def set_up(self, database: Database) -> None:
        database.psql(FOLDER / f"{self.name}.setup.sql")

    def run(self, database: Database, scale: float) -> int:
        """Returns the number of changes."""
        transactions = scaled(self.transactions, scale)
        script = (FOLDER / f"{self.name}.run.sql").read_text()
        database.psql(f"SET bench.transactions = {transactions};\n{script}")
        return transactions * self.changes_each


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("oltp", 100_000, 4),
        Workload("bulk", 200, 5_000),
        Workload("wide", 4_000, 50),
        Workload("toast", 2_000, 10),
    )
}


@dataclass(frozen=True)
class Recording:
    """A workload's WAL up to `end`, and for each plugin a slot before it. Consume only copies."""

    database: Database
    slots: dict[str, Slot]
    end: str
    changes: int
    stream_file: Path

    def stream(self) -> Path:
        """What pg_changelog sends by default. The drain section leaves it behind if it has run."""
        if not self.stream_file.exists():
            receive(self.slots["pg_changelog"], self.stream_file, (), self.end)
        check_changelog(self.stream_file, self.changes)
        return self.stream_file


class Recordings:
    """Each has a server of its own, because `capture --once` reads to the end of a server's WAL."""

    def __init__(self, cleanup: ExitStack, scale: float) -> None:
        self._cleanup = cleanup
        self._scale = scale
        self._made: dict[str, Recording] = {}

    def __getitem__(self, name: str) -> Recording:
        if name not in self._made:
            self._made[name] = self._record(WORKLOADS[name])
        return self._made[name]

    def _record(self, workload: Workload) -> Recording:
        print(f"{workload.name}: writing the WAL", file=sys.stderr)
        major = run(PG_CONFIG, "--version").stdout.split()[1].split(".")[0]
        floor = BUILD / "bench" / f"floor-{major}" / "floor.so"
        server = Server(SERVER_SETTINGS, plugins=["wal2json", "decoderbufs", floor])
        self._cleanup.callback(server.remove)
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))

        database = server.create_database()
        workload.set_up(database)
        database.sql(PUBLICATION)
        slots = {plugin: database.create_slot(plugin) for plugin in PLUGINS}
        changes = workload.run(database, self._scale)
        database.sql("CHECKPOINT")
        return Recording(database, slots, database.lsn(), changes, folder / "changes.bin")
