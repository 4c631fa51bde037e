"""The ways to consume a slot. Those that return seconds work on a copy of it."""

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.database import Database
from support.programs import CHANGELOG, run, wait_until
from support.slot import Slot

PUBLICATION = "CREATE PUBLICATION bench FOR ALL TABLES"
PGOUTPUT = "pgoutput, binary"
PGOUTPUT_OPTIONS = ("proto_version=1", "publication_names=bench", "binary=true")
FROM_PGOUTPUT = ("--plugin", "pgoutput", "-o", "publications=bench")


def timed(*argv: object, env: Mapping[str, str] | None = None) -> float:
    """The seconds that a program takes. Its warnings may explain a figure, so they are shown."""
    started = time.perf_counter()
    said = run(*argv, env=env).stderr
    seconds = time.perf_counter() - started
    sys.stderr.writelines(line for line in said.splitlines(True) if "warning" in line.lower())
    return seconds


@contextmanager
def copy_of(slot: Slot) -> Iterator[Slot]:
    copy = slot.copy("timed")
    try:
        yield copy
    finally:
        copy.drop()


def capture_command(slot: Slot, log: Path, *flags: str) -> list[str]:
    """To run with the database's `env`. A new log takes over an existing slot where it stands."""
    where = ["-d", slot.database.name, "--slot", slot.name, "--log", str(log)]
    return [str(CHANGELOG), "capture", *where, *flags]


def capture(slot: Slot, log: Path, *flags: str) -> float:
    with copy_of(slot) as copy:
        command = capture_command(copy, log, "--once", "--no-snapshot", *flags)
        return timed(*command, env=slot.database.env)


def receive(slot: Slot, file: Path, options: Sequence[str], end: str) -> float:
    file.touch()
    with copy_of(slot) as copy:
        command = copy.recvlogical_command(file, *options, end=end)
        return timed(*command, "--fsync-interval=0", env=slot.database.env)


def changes_function(slot: Slot, options: Sequence[str]) -> str:
    """SQL that consumes the slot in one pass."""
    words = ",".join(word for option in options for word in option.split("="))
    return f"pg_logical_slot_get_binary_changes('{slot.name}', NULL, NULL, VARIADIC '{{{words}}}')"


def copy_out(database: Database, source: str, file: Path) -> tuple[float, int]:
    """The seconds and rows of a binary COPY into a file of the client's."""
    command = rf"\copy {source} TO '{file}' (FORMAT binary)"
    started = time.perf_counter()
    printed = run(database.server.bin / "psql", "-X", "-c", command, env=database.env).stdout
    return time.perf_counter() - started, int(printed.removeprefix("COPY "))


def fetch(slot: Slot, file: Path, options: Sequence[str]) -> float:
    with copy_of(slot) as copy:
        query = f"(SELECT data FROM {changes_function(copy, options)})"
        return copy_out(slot.database, query, file)[0]


@contextmanager
def following(slot: Slot, command: list[str]) -> Iterator[None]:
    """Runs a consumer. Afterwards it gets all that was committed, and the slot is dropped."""
    database = slot.database
    with subprocess.Popen(command, env=database.env, stderr=subprocess.PIPE, text=True) as process:

        def has_written(lsn: str) -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} ended early: {process.communicate()[1]}")
            query = "SELECT 1 FROM pg_stat_replication WHERE write_lsn >= %s"
            return bool(database.sql(query, lsn))

        def catch_up() -> None:
            lsn = database.lsn()
            wait_until(lambda: has_written(lsn), f"{command[0]} to catch up")

        try:
            catch_up()
            yield
            catch_up()
        finally:
            process.terminate()
    slot.drop()
