"""What it costs to read a stream, beside the least that any reader has to do."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bench.checks import check_equal
from bench.consumers import capture, changes_function, copy_of
from bench.section import Report, Settings, markdown_table, scratch_folder
from bench.workload import Recording
from support.programs import BUILD, CHANGELOG, run
from support.slot import lsn_number


def _library(mode: str) -> Callable[[Path], float]:
    return lambda stream: float(run(BUILD / "bench" / "read", mode, stream).stdout)


def _cat(stream: Path) -> list[str]:
    return [str(CHANGELOG), "cat", "--format", "jsonl", str(stream)]


def _jsonl(stream: Path) -> float:
    started = time.perf_counter()
    subprocess.run(_cat(stream), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


JSONL = "changelog cat --format jsonl"
FLOOR = "Checksum and decompress"
READERS = {
    FLOOR: _library("unpack"),
    "Column batches": _library("batches"),
    "Arrow": _library("arrow"),
    JSONL: _jsonl,
}


def measure(settings: Settings) -> Report:
    seconds = {
        name: _race(settings.recordings[name], settings.repeats) for name in settings.workloads
    }
    rows = [
        [
            label,
            *(f"{each[label]:.3f} ({each[label] / each[FLOOR]:.1f})" for each in seconds.values()),
        ]
        for label in next(iter(seconds.values()))
    ]
    table = markdown_table(["Reader", *seconds], rows, labels=1)
    text = table + "\n\nSeconds, and in parentheses the multiple of the first row."
    if "bulk" in seconds:
        json = _race_for_json(settings.recordings["bulk"], seconds["bulk"][JSONL], settings.repeats)
        seconds["bulk"] |= json
        rows = [[label, f"{s:.2f}", f"{s / json[JSONL]:.2f}"] for label, s in json.items()]
        text += "\n\n" + markdown_table(["JSON of bulk", "Seconds", "Multiple"], rows, labels=1)
        text += "\n\nThe plugins run through SQL, and send nothing to the client."
    return Report(seconds, text)


def _race(recording: Recording, repeats: int) -> dict[str, float]:
    with scratch_folder() as folder:
        capture(recording.slots["pg_changelog"], folder / "log")
        segments = sorted((folder / "log").glob("*.frames"))
        joined = folder / "joined"
        joined.write_bytes(b"".join(segment.read_bytes() for segment in segments))
        sources = {"": recording.stream(), ", from the log": joined}
        rounds = [
            {
                label + origin: read(file)
                for origin, file in sources.items()
                for label, read in READERS.items()
            }
            for _ in range(repeats)
        ]
    return {label: statistics.median(each[label] for each in rounds) for label in rounds[0]}


def _race_for_json(recording: Recording, cat: float, repeats: int) -> dict[str, float]:
    """cat reads no WAL, so both sides are shown without and with the time that takes."""
    with subprocess.Popen(_cat(recording.stream_file), stdout=subprocess.PIPE) as process:
        lines = sum(1 for _ in process.stdout or ())
    check_equal("the lines of cat", lines, recording.changes)

    plugins = ("wal2json", "floor", "pg_changelog")
    rounds = [[_decode(recording, plugin) for plugin in plugins] for _ in range(repeats)]
    wal2json, floor, ours = map(statistics.median, zip(*rounds, strict=True))
    return {
        JSONL: cat,
        "wal2json, less a plugin with no output": wal2json - floor,
        "pg_changelog, then cat": ours + cat,
        "wal2json": wal2json,
    }


def _decode(recording: Recording, plugin: str) -> float:
    with copy_of(recording.slots[plugin]) as copy:
        started = time.perf_counter()
        last = recording.database.value(f"SELECT max(lsn) FROM {changes_function(copy, ())}")
        seconds = time.perf_counter() - started
        check_equal(f"whether {plugin} gave output", last is not None, plugin != "floor")
        reached = lsn_number(copy.confirmed_lsn()) >= lsn_number(recording.end)
        check_equal(f"whether {plugin} read all the WAL", reached, True)
    return seconds
