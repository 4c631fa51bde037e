"""The cases of formats/apply.md, against the replica that `changelog verify` compares."""

import re

import pytest

from state.shared import CASES, play
from support.programs import changelog


@pytest.mark.parametrize("repaired", [False, True], ids=["gaps", "repaired"])
@pytest.mark.parametrize("case", CASES)
def test_only_a_table_with_a_gap_fails_to_match(db, tmp_path, case, repaired):
    log = tmp_path / "log"
    for check in play(case, db, log, repaired):
        result = changelog("verify", "-d", db.dsn, "--log", log, status=int(bool(check.gaps)))
        matching = dict(re.findall(r"^public\.(\w+): matches: (\d+) row", result.stdout, re.M))
        expected = {name: str(len(rows)) for name, rows in check.tables.items()}
        assert matching == {name: expected[name] for name in expected.keys() - check.gaps}
