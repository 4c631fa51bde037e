"""What it costs to read a stream, beside the least that any reader has to do."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bench.section import Report, Settings, markdown_table, recorded_streams
from support.programs import BUILD, run


def _library(mode: str) -> Callable[[Path], float]:
    return lambda stream: float(run(BUILD / "bench" / "read", mode, stream).stdout)


def _jsonl(stream: Path) -> float:
    started = time.perf_counter()
    command = [str(BUILD / "changelog"), "cat", "--format", "jsonl", str(stream)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


FLOOR = "Checksum and decompress"
READERS = {
    FLOOR: _library("unpack"),
    "Column batches": _library("batches"),
    "Arrow": _library("arrow"),
    "changelog cat --format jsonl": _jsonl,
}


def measure(settings: Settings) -> Report:
    seconds = {
        workload: {
            label: min(read(stream) for _ in range(settings.repeats))
            for label, read in READERS.items()
        }
        for workload, stream in recorded_streams(settings)
    }
    rows = [
        [
            label,
            *(f"{each[label]:.3f} ({each[label] / each[FLOOR]:.1f})" for each in seconds.values()),
        ]
        for label in READERS
    ]
    table = markdown_table(["Reader", *seconds], rows, labels=1)
    return Report(seconds, table + "\n\nSeconds, and in parentheses the multiple of the first row.")
