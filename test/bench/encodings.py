"""What each encoding is worth: how much a workload's stream grows without it."""

from pathlib import Path

from bench.section import Report, Settings, markdown_table
from support.programs import BUILD, run


def measure(settings: Settings) -> Report:
    sizes = {name: _sizes(settings.recordings[name].stream()) for name in settings.workloads}
    rows = [
        [omitted, *(f"{each[omitted] / each['nothing']:.2f}" for each in sizes.values())]
        for omitted in sizes[settings.workloads[0]]
    ]
    table = markdown_table(["Left out", *sizes], rows, labels=1)
    return Report(sizes, table + "\n\nSizes are relative to the stream with every encoding.")


def _sizes(stream: Path) -> dict[str, int]:
    printed = run(BUILD / "bench" / "encodings", stream).stdout
    pairs = (line.split("\t") for line in printed.splitlines())
    return {omitted: int(size) for omitted, size in pairs}
