"""What each encoding is worth: how much a workload's stream grows without it."""

import tempfile
from pathlib import Path

from bench.section import WORKLOAD_FOLDER, Report, Settings, markdown_table
from support.programs import BUILD, run
from support.server import Server


def measure(settings: Settings) -> Report:
    server = Server({"max_wal_size": "16GB"})
    try:
        sizes = {workload: _sizes(server, workload) for workload in settings.workloads}
    finally:
        server.remove()
    rows = [
        [omitted, *(f"{each[omitted] / each['nothing']:.2f}" for each in sizes.values())]
        for omitted in sizes[settings.workloads[0]]
    ]
    table = markdown_table(["Left out", *sizes], rows, labels=1)
    return Report(sizes, table + "\n\nSizes are relative to the stream with every encoding.")


def _sizes(server: Server, workload: str) -> dict[str, int]:
    database = server.create_database()
    database.psql(WORKLOAD_FOLDER / f"{workload}.setup.sql")
    slot = database.create_slot()
    database.psql(WORKLOAD_FOLDER / f"{workload}.run.sql")
    with tempfile.TemporaryDirectory() as folder:
        printed = run(BUILD / "bench" / "encodings", slot.receive(Path(folder) / "changes.bin"))
    server.drop_database(database)
    pairs = (line.split("\t") for line in printed.stdout.splitlines())
    return {omitted: int(size) for omitted, size in pairs}
