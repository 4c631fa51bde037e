"""What a section of the benchmark is given, and what it gives back."""

import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.workload import SERVER_SETTINGS, Recordings
from support.server import Server


@dataclass(frozen=True)
class Settings:
    workloads: list[str]
    repeats: int
    scale: float
    recordings: Recordings


@dataclass(frozen=True)
class Report:
    """`figures` go into the JSON file, `text` is printed, and each chart is saved as NAME.svg."""

    figures: Any
    text: str
    charts: dict[str, str] = field(default_factory=dict)


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


@contextmanager
def scratch_server(settings: Mapping[str, object] | None = None) -> Iterator[Server]:
    server = Server({**SERVER_SETTINGS, **(settings or {})})
    try:
        yield server
    finally:
        server.remove()


def with_spread(values: Sequence[float], places: int = 2) -> str:
    """The median, and in parentheses the lowest and the highest."""
    median, low, high = (f"{pick(values):.{places}f}" for pick in (statistics.median, min, max))
    return f"{median} ({low} to {high})"


def markdown_table(header: list[str], rows: list[list[str]], labels: int) -> str:
    """A table that also reads well in a terminal. The columns after `labels` are numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * w if i < labels else "-" * (w - 1) + ":" for i, w in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i])
            for i, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
