"""What a batch costs an [auto_cdc] table, at two sizes, beside a MERGE in delta-rs."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from bench.consumers import capture_command, timed
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import scaled
from support.database import Database
from support.slot import Slot

SIZES = (500_000, 5_000_000)
COMMAND = Path(sys.executable).with_name("changelog-lake")
ROW = "g, g % 1000, left(md5(g::text), 20), timestamptz '2026-01-01' + g * interval '1 s'"
BATCHES = {
    "10 neighbours": "UPDATE {table} SET n = n + 1 WHERE id BETWEEN {half} AND {half} + 9",
    "1,000 new": f"INSERT INTO {{table}} SELECT {ROW} FROM generate_series({{rows}} + 1, "
    "{rows} + 1000) g",
    "1,000 scattered": "UPDATE {table} SET n = n + 1 WHERE id % ({rows} / 1000) = 0 "
    "AND id <= {rows}",
}
TARGETS = {
    "Type 1": ("keyed", ""),
    "Type 1, Iceberg": ("keyed", 'table_format = "iceberg"'),
    "Type 2": ("keyed", "scd_type = 2"),
    "No key": ("keyless", ""),
}
PEER = "MERGE in delta-rs"
CONFIG = """log = "log"
storage = "{name}"
subscriber = "{name}"
iceberg.uri = "sqlite:///{name}.db"
[auto_cdc]
enabled = true
target_catalog = "main"
target_schema = "now"
tables = ["{table}"]
"""
NOTE = """MB are the bytes that the batch adds to the table's folder, with any compaction. Seconds
are those of the table's commit, as `sync` prints them. The MERGE gets the batch's rows ready-made,
and runs on a copy that delta-rs wrote from ours."""


class Cost(NamedTuple):
    megabytes: float
    seconds: float


def measure(settings: Settings) -> Report:
    costs: dict[tuple[str, str], list[Cost]] = {}
    sizes = [scaled(size, settings.scale) for size in SIZES]
    for rows in sizes:
        print(f"lake: {rows:,} rows", file=sys.stderr)
        with scratch_server() as server, scratch_folder() as folder:
            for batch, target, cost in run(server.create_database(), folder, rows, TARGETS):
                costs.setdefault((batch, target), []).append(cost)
    header = ["Batch", "Table", f"MB at {sizes[0]:,} rows", "At 10x", "Seconds", "At 10x"]
    lines = [
        [*key, *(f"{each.megabytes:.2f}" for each in both), *(f"{c.seconds:.2f}" for c in both)]
        for key, both in costs.items()
    ]
    figures = {" / ".join(key): [each._asdict() for each in both] for key, both in costs.items()}
    return Report(figures, f"{markdown_table(header, lines, labels=2)}\n\n{NOTE}")


def run(
    database: Database, folder: Path, rows: int, targets: dict[str, tuple[str, str]]
) -> Iterator[tuple[str, str, Cost]]:
    tables = {table for table, _ in targets.values()}
    for table in tables:
        _create(database, table, rows)
    configs = {target: folder / f"t{n}.toml" for n, target in enumerate(targets)}
    for target, (table, more) in targets.items():
        configs[target].write_text(CONFIG.format(name=configs[target].stem, table=table) + more)
    for batch, statement in {"First copy": "", **BATCHES}.items():
        for table in tables if statement else ():
            database.psql(statement.format(table=table, rows=rows, half=rows // 2))
        timed(*capture_command(Slot(database, "lake"), folder / "log", "--once"), env=database.env)
        for target, config in configs.items():
            yield batch, target, _sync(config)
        yield batch, PEER, _merge(folder, is_first=not statement)


def _create(database: Database, table: str, rows: int) -> None:
    identity = "ADD PRIMARY KEY (id)" if table == "keyed" else "REPLICA IDENTITY FULL"
    with database.connection.cursor() as cursor:
        cursor.execute("SET statement_timeout = 0")
        cursor.execute(f"CREATE TABLE {table} (id bigint, n int, code text, at timestamptz)")
        cursor.execute(f"INSERT INTO {table} SELECT {ROW} FROM generate_series(1, {rows}) g")
        cursor.execute(f"ALTER TABLE {table} {identity}")


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def _sync(config: Path) -> Cost:
    folder = config.with_suffix("") / "main"
    before = _megabytes(folder)
    argv = [str(COMMAND), "sync", str(config), "--once"]
    said = subprocess.run(argv, check=True, stderr=subprocess.PIPE, text=True).stderr
    [seconds] = re.findall(r"main/now/\w+ in (\S+) s", said)
    return Cost(_megabytes(folder) - before, float(seconds))


def _merge(folder: Path, is_first: bool) -> Cost:
    """Takes the rows of the last batch from the first target, which they must all have reached."""
    ours, path = DeltaTable(folder / "t0/main/now/keyed"), folder / "peer"
    lsn = max(pa.table(ours.get_add_actions(flatten=True))["max._commit_version"].to_pylist())
    latest = f"_commit_version = {lsn}"
    source: Any = ours.scan() if is_first else pa.table(ours.scan(predicate=latest))
    before, began = _megabytes(path), time.monotonic()
    if is_first:
        write_deltalake(path, source)
    else:
        if source.num_rows not in (10, 1000):
            raise RuntimeError(f"the batch brought {source.num_rows} rows")
        merger = DeltaTable(path).merge(source, "t.id = s.id", "s", "t")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()
    return Cost(_megabytes(path) - before, time.monotonic() - began)
