"""changelog serve: one client's speed beside cat, and many clients that wait for a commit."""

import http.client
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.checks import check_equal
from bench.consumers import capture, capture_command, following
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import scaled
from support.programs import CHANGELOG, PATIENCE, run, wait_until

CLIENTS, COMMITS = 200, 20
NOTE = f"""Both readers pipe their JSON Lines into `wc`. A delay runs from the `INSERT`, and so
includes capture, until the last of the clients has its answer. There are {COMMITS} commits."""


def measure(settings: Settings) -> Report:
    seconds = _race(settings)
    delays, megabytes = _wake(scaled(CLIENTS, settings.scale))
    speeds = [
        [label, f"{each:.2f}", f"{seconds['changelog cat'] / each:.2f}"]
        for label, each in seconds.items()
    ]
    waiting = [f"{1000 * each:.0f}" for each in (statistics.median(delays), max(delays))]
    tables = [
        markdown_table(["Reader of bulk", "Seconds", "Of cat's speed"], speeds, labels=1),
        markdown_table(
            ["Waiting clients", "Median, ms", "Longest, ms", "The server's memory, MB"],
            [[str(scaled(CLIENTS, settings.scale)), *waiting, f"{megabytes:.0f}"]],
            labels=1,
        ),
    ]
    figures = {"seconds": seconds, "delays": delays, "megabytes": megabytes}
    return Report(figures, "\n\n".join([*tables, NOTE]))


@contextmanager
def _serving(log: Path) -> Iterator[tuple[int, int]]:
    """Gives the port, and the process's id."""
    journal = log.with_name("journal")
    command = [str(CHANGELOG), "serve", "--log", str(log), "--listen", "127.0.0.1:0"]
    with journal.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            [port] = wait_until(lambda: re.findall(r":(\d+)\n", journal.read_text()), "the server")
            yield int(port), process.pid
        finally:
            process.terminate()


def _count_lines(command: list[str], expected: int) -> float:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        lines = int(subprocess.check_output(["wc", "-l"], stdin=reader.stdout))
    check_equal(f"the lines of {command[0]}", lines, expected)
    return time.perf_counter() - started


def _race(settings: Settings) -> dict[str, float]:
    recording = settings.recordings["bulk"]
    with scratch_folder() as folder:
        log = folder / "log"
        capture(recording.slots["pg_changelog"], log)
        cat = [str(CHANGELOG), "cat", str(log), "--format", "jsonl"]
        lines = subprocess.check_output(cat).count(b"\n")
        with _serving(log) as (port, _):
            curl = ["curl", "--silent", "--fail", f"http://127.0.0.1:{port}/v1/changes"]
            rounds = [
                [_count_lines(each, lines) for each in (cat, curl)] for _ in range(settings.repeats)
            ]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return dict(zip(("changelog cat", "curl, from changelog serve"), medians, strict=True))


def _get(connection: http.client.HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    return connection.getresponse().read()


def _wake(count: int) -> tuple[list[float], float]:
    delays = []
    with scratch_server() as server, scratch_folder() as folder:
        database, log = server.create_database(), folder / "log"
        database.sql("CREATE TABLE t (id int PRIMARY KEY)")
        slot = database.create_slot()
        run(*capture_command(slot, log, "--no-snapshot", "--once"), env=database.env)
        with (
            following(slot, capture_command(slot, log, "--no-snapshot")),
            _serving(log) as (port, pid),
        ):
            watcher, *clients = (
                http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
                for _ in range(count + 1)
            )
            all_wait = f"changelog_serve_waiting {count}\n".encode()
            for number in range(COMMITS):
                for client in clients:
                    client.request("GET", "/v1/changes?after=latest&wait=1min")
                wait_until(lambda: all_wait in _get(watcher, "/metrics"), "the clients to wait")
                started = time.perf_counter()
                database.sql("INSERT INTO t VALUES (%s)", number)
                answers = [client.getresponse().read() for client in clients]
                delays.append(time.perf_counter() - started)
                check_equal("the inserts received", sum(b'"insert"' in a for a in answers), count)
            [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return delays, int(peak) / 1000
