"""The cases of formats/apply.md, against a copy that `cat --format sql` feeds.

The script leaves DDL to a person, so the copy gets each such statement at its position.
"""

import pytest

from state.shared import CASES, play, read_rows, table_names
from support.programs import changelog, run

DDL = ("CREATE", "ALTER", "DROP")


def replay(log, copy, since, until):
    """Returns what cat and psql said."""
    cat = changelog("cat", log, "-F", "sql", "--since", since, "--until", until, status=None)
    psql = run(copy.server.bin / "psql", "-Xq", stdin=cat.stdout.encode(), env=copy.env)
    return cat.stderr + psql.stderr


@pytest.mark.parametrize("case", CASES)
def test_the_copy_equals_the_source_or_is_told_of_a_gap(db, create_database, tmp_path, case):
    log, copy, done = tmp_path / "log", create_database(), "0/0"
    for check in play(case, db, log):
        said = ""
        for statement, before in check.statements:
            ddl = [part for part in statement.split(";") if part.strip().startswith(DDL)]
            if ddl:
                said += replay(log, copy, done, before)
                copy.sql(";".join(ddl))
                done = before
        said += replay(log, copy, done, end := db.lsn())
        done = end
        names = table_names(copy)

        # The copy has an attached table's rows by other means, unless they were never captured.
        lacking = {"p"} if case == "attach-uncaptured" and '"p3" was attached' in said else set()

        def read(table, said=said, names=names, lacking=lacking):
            if f"public.{table}" in said or table in lacking:
                return None
            return read_rows(copy, table) if table in names else []

        check.assert_copy(read)
