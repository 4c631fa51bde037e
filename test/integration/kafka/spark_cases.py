"""Plays a case of formats/apply.md through Kafka into silver, with a batch at each check."""

import os

from integration.kafka.spark_support import silver_rows
from state.shared import CASES, play


def half_of_cases(half):
    """A case takes half a minute, so each is played one way only, unless SPARK_CASES=all."""
    return CASES if os.environ.get("SPARK_CASES") == "all" else CASES[half::2]


def play_case(db, pipeline, apply, target, capsys, case, repaired):
    done = "0/0"
    for check in play(case, db, pipeline.log, repaired):
        pipeline.send()
        apply(after=done)
        said = capsys.readouterr().err
        done = db.lsn()
        check.assert_copy(lambda table, said=said: rows_of(target, table, said))


def rows_of(target, table, said):
    if f"lacks rows of public.{table}:" in said:
        return None
    if not (target / "silver/public" / table).exists():
        return []
    rows = silver_rows(target, table)
    if any(row["_unknown_columns"] for row in rows):
        return None
    return [{name: row[name] for name in row if not name.startswith("_")} for row in rows]
