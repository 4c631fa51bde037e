"""What a section of the benchmark is given, and what it gives back."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support.server import Server

WORKLOAD_FOLDER = Path(__file__).parent / "workloads"
WORKLOADS = ("oltp", "bulk", "wide", "toast")


@dataclass(frozen=True)
class Settings:
    workloads: list[str]
    repeats: int


@dataclass(frozen=True)
class Report:
    """`figures` go into the JSON file, `text` is printed, and each chart is saved as NAME.svg."""

    figures: Any
    text: str
    charts: dict[str, str] = field(default_factory=dict)


def recorded_streams(settings: Settings) -> Iterator[tuple[str, Path]]:
    """Each workload's name, and a file of its changes that lasts until the next is made."""
    for workload in settings.workloads:
        with tempfile.TemporaryDirectory() as folder:
            server = Server({"max_wal_size": "16GB"})
            try:
                database = server.create_database()
                database.psql(WORKLOAD_FOLDER / f"{workload}.setup.sql")
                slot = database.create_slot()
                database.psql(WORKLOAD_FOLDER / f"{workload}.run.sql")
                stream = slot.receive(Path(folder) / "changes.bin")
            finally:
                server.remove()
            yield workload, stream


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
