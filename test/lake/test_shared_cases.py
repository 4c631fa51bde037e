"""The cases of formats/apply.md, against the current tables and as-of."""

import json

import pytest
from pg_changelog import format_lsn, log_state

from lake.harness import AUTO_CDC, HISTORY
from state.shared import CASES, play
from support.programs import CommandError


def sync(lake):
    """Returns what sync said. It exits with 1 while a current table is waiting for a reload."""
    try:
        return lake.run("sync", "--once", "--quiet").stderr
    except CommandError as error:
        assert "not every table is up to date" in str(error)
        return str(error)


def current_rows(lake, table, said):
    if f"main.now.{table} is not up to date" in said:
        return None
    if not (lake.folder / "lake/main/now" / table).exists():
        return None if f"lacks rows of public.{table}:" in said else []
    rows = lake.read(f"now/{table}")
    if any(row["_unknown_columns"] for row in rows):
        return None
    return [{name: row[name] for name in row if not name.startswith("_")} for row in rows]


def rows_as_of(lake, table, point, said):
    try:
        result = lake.run("as-of", table, "--at", point, "--format", "jsonl")
    except CommandError as error:
        if "there is no history" in str(error):
            return None if f"lacks rows of public.{table}:" in said else []
        assert "changelog resnapshot" in str(error)
        return None
    if "values that the history does not give" in result.stderr:
        return None
    return list(map(json.loads, result.stdout.splitlines()))


@pytest.mark.parametrize("repaired", [False, True], ids=["gaps", "repaired"])
@pytest.mark.parametrize("case", CASES)
def test_a_sync_at_each_check(db, lake, case, repaired):
    lake.configure(HISTORY + AUTO_CDC)
    for check in play(case, db, lake.log, repaired):
        said = sync(lake)
        check.assert_copy(lambda table, said=said: current_rows(lake, table, said))
        check.assert_copy(lambda table, said=said: rows_as_of(lake, table, "latest", said))


@pytest.mark.parametrize("case", CASES)
def test_one_sync_and_as_of_each_check(db, lake, case):
    lake.configure(HISTORY + AUTO_CDC)
    checks = [(check, log_state(lake.log).last_lsn) for check in play(case, db, lake.log)]
    said = sync(lake)
    checks[-1][0].assert_copy(lambda table: current_rows(lake, table, said))
    for check, lsn in checks:
        check.assert_copy(lambda table, lsn=lsn: rows_as_of(lake, table, format_lsn(lsn), said))
