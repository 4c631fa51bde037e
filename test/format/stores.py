"""What is asked of a copy of the golden log, lake and target."""

import json

import pyarrow as pa
from deltalake import DeltaTable

from lake.harness import COMMAND
from support.programs import ROOT, changelog, read_changes, run

GOLDEN = ROOT / "formats" / "golden"
LAKE_CONFIG = """
log = "./log"
storage = "./lake"

[change_history]
enabled = true
target_catalog = "main"
target_schema = "cdc"
retention_days = "forever"

[auto_cdc]
enabled = true
target_catalog = "main"
target_schema = "now"

[table.public.orders.auto_cdc]
scd_type = 2

[files]
enabled = true
path = "./lake/landing"
format = "jsonl"
"""
COPIED = ["customers", "orders", "visits", "events"]
STREAM_TABLES = {
    "revenue": """SELECT name, sum(total) AS total, max(o.id) AS latest
        FROM orders o JOIN customers c ON c.id = customer_id GROUP BY name""",
    "largest": "SELECT id, total FROM orders ORDER BY total DESC LIMIT 2",
}


def lake_command(folder, command, *arguments):
    return run(COMMAND, command, folder / "lake.toml", *arguments).stdout


def answers_of_log(folder):
    cat = ["cat", folder / "log", "--format", "jsonl", "--text"]
    return {
        "log.jsonl": changelog(*cat).stdout,
        "log-subscriber.jsonl": changelog(*cat, "--subscriber", "billing").stdout,
    }


def _rows(table):
    rows = pa.table(DeltaTable(table).scan()).to_pylist()
    # A row's id only has to be unique.
    lines = (json.dumps(row | {"_row_id": None}, default=str, sort_keys=True) for row in rows)
    return "".join(f"{line}\n" for line in sorted(lines))


def answers_of_lake(folder):
    """Queries the lake as it is, lets it catch up with the log, and reads all of its outputs."""
    first = read_changes(folder / "log")[0]["lsn"]

    def query(*words):
        return lake_command(folder, *words, "--format", "jsonl")

    answers = {
        "lake-as-of-first.jsonl": query("as-of", "orders", "--at", first),
        "lake-as-of-stored.jsonl": query("as-of", "orders", "--at", "latest"),
    }
    lake_command(folder, "sync", "--once")
    answers["lake-as-of-synced.jsonl"] = query("as-of", "orders", "--at", "latest")
    answers["lake-audit.jsonl"] = query("audit", "orders", "--key", "id=1")
    for table in ("cdc/orders_changes", "cdc/events_changes", "now/orders", "now/events"):
        answers[f"lake-{table.replace('/', '-')}.jsonl"] = _rows(folder / "lake" / "main" / table)
    landed = sorted((folder / "lake" / "landing" / "public").rglob("*.jsonl"))
    answers["lake-landed.jsonl"] = "".join(file.read_text() for file in landed)
    return answers


def rows_of(db, queries):
    """A line for each row, with the name of its query."""
    lines = (
        f"{name} {row}\n"
        for name, query in queries.items()
        for (row,) in db.sql(f"SELECT to_json(t)::text FROM ({query}) AS t")
    )
    return "".join(sorted(lines))
