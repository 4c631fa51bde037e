"""From the same WAL to a file: capture beside Debezium's embedded engine."""

import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bench.checks import check_changelog, check_equal
from bench.consumers import capture_command, copy_of
from bench.section import Report, Settings, markdown_table, scratch_folder, with_spread
from bench.workload import Recording
from support.programs import CHANGELOG, ROOT, run

VERSION = "3.7.1.Final"
NOTE = f"""Debezium {VERSION} reads pgoutput, and writes its envelope as JSON without schemas.
It has its default settings, and its time includes starting Java.
Processor time and memory are the client's."""


class Cost(NamedTuple):
    seconds: float
    processor: float
    megabytes: float
    size: int


def measure(settings: Settings) -> Report:
    artifacts = [f"io.debezium:debezium-{n}:{VERSION}" for n in ("embedded", "connector-postgres")]
    jars = subprocess.check_output([ROOT / "scripts/maven-jars", *artifacts], text=True).strip()
    labels = ("changelog capture --once", "the same, then cat --format jsonl", "Debezium")
    figures, rows = {}, []
    for name in settings.workloads:
        print(f"{name}: Debezium", file=sys.stderr)
        recording = settings.recordings[name]
        rounds = [(*_ours(recording), _theirs(recording, jars)) for _ in range(settings.repeats)]
        figures[name] = dict(zip(labels, zip(*rounds, strict=True), strict=True))
        for label, costs in figures[name].items():
            _, processor, megabytes, size = map(statistics.median, zip(*costs, strict=True))
            seconds = with_spread([cost.seconds for cost in costs])
            usage = f"{processor:.2f}", f"{megabytes:.0f}", f"{size / 1e6:,.1f}"
            rows.append([name, label, seconds, *usage])
    header = ["Workload", "Contender", "Seconds", "Processor, s", "Memory, MB", "File, MB"]
    return Report(figures, f"{markdown_table(header, rows, labels=2)}\n\n{NOTE}")


def _cost(command: list[object], output: Path, recording: Recording) -> Cost:
    usage = output.with_name("usage")
    timer = ["time", "-f", "%e %U %S %M", "-o", usage]
    subprocess.run(
        list(map(str, [*timer, *command])),
        env=recording.database.env,
        stderr=subprocess.DEVNULL,
        check=True,
        timeout=900,
    )
    seconds, user, system, kilobytes = map(float, usage.read_text().split())
    size = sum(file.stat().st_size for file in [output, *output.glob("*")] if file.is_file())
    return Cost(seconds, user + system, kilobytes / 1000, size)


def _ours(recording: Recording) -> tuple[Cost, Cost]:
    with scratch_folder() as folder, copy_of(recording.slots["pg_changelog"]) as slot:
        log, file = folder / "log", folder / "lines"
        first = _cost([*capture_command(slot, log, "--once", "--no-snapshot")], log, recording)
        check_changelog(log, recording.changes)
        cat = ["sh", "-c", '"$0" cat "$1" --format jsonl >"$2"', CHANGELOG, log, file]
        then = _cost(cat, file, recording)
    memory = max(first.megabytes, then.megabytes)
    return first, Cost(
        first.seconds + then.seconds, first.processor + then.processor, memory, then.size
    )


def _theirs(recording: Recording, jars: str) -> Cost:
    database = recording.database
    with scratch_folder() as folder, copy_of(recording.slots["pgoutput"]) as slot:
        settings = {
            "name": "bench",
            "topic.prefix": "bench",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "bootstrap.servers": "127.0.0.1:1",  # It is required, and not used.
            "database.hostname": "127.0.0.1",
            "database.port": database.server.port,
            "database.user": "postgres",
            "database.password": database.env["PGPASSWORD"],
            "database.dbname": database.name,
            "plugin.name": "pgoutput",
            "slot.name": slot.name,
            "publication.name": "bench",
            "snapshot.mode": "configuration_based",
            "snapshot.mode.configuration.based.start.stream": "true",
            "converter.schemas.enable": "false",
        }
        file, program = folder / "lines", Path(__file__).with_name("DebeziumToFile.java")
        command = ["java", "-cp", f"{jars}/*", program, file, recording.changes]
        cost = _cost([*command, *(f"{k}={v}" for k, v in settings.items())], file, recording)
        check_equal(
            "Debezium's lines", int(run("wc", "-l", file).stdout.split()[0]), recording.changes
        )
        slot.wait_until_free()
    return cost
