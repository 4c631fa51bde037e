"""Runs changelog-views, and holds each stream table against its query in the source."""

import json
import sys
from collections import Counter
from pathlib import Path

from pg_changelog.views import cli

from apply.harness import SETTINGS
from support.programs import run_here

COMMAND = Path(sys.executable).with_name("changelog-views")
REVENUE = """SELECT name, sum(amount) AS total FROM orders JOIN customers c ON c.id = customer_id
    GROUP BY name"""
COLUMNS = """SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation
    FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum"""


def printed(db, relation):
    db.sql(SETTINGS)
    return Counter(text for (text,) in db.sql(f"SELECT ROW(t.*)::text FROM {relation} AS t"))


class Views:
    def __init__(self, copy):
        self.copy, self.source, self.target = copy, copy.source, copy.target
        self.queries = {}

    def run(self, command, *words, status=0, dsn=""):
        argv = [command, "-d", f"{self.target.dsn} {dsn}", *words]
        return run_here(cli.main, *argv, status=status)

    def create(self, name, query, *flags, **options):
        said = self.run("create", name, "--query", query, *flags, **options).stderr
        self.queries[name] = query
        return said

    def refusal(self, query, *flags):
        return self.run("create", "refused", "--query", query, *flags, status=1).stderr

    def listed(self):
        return {each["name"]: each for each in json.loads(self.run("list", "-f", "json").stdout)}

    def counts(self, name):
        return tuple(self.listed()[name][key] for key in ("refreshes", "recomputes"))

    def sync(self, *statements):
        """Runs them as one batch, and checks every stream table."""
        said = self.copy.sync(*statements)
        assert "delta failed" not in said and "is broken" not in said, said
        self.assert_right()

    def assert_right(self, *names):
        for name in names or self.queries:
            query = self.queries[name]
            held, wanted = printed(self.target, name), printed(self.source, f"({query}\n)")
            assert (held - wanted, wanted - held) == (Counter(), Counter()), query

    def assert_same_columns(self):
        for name, query in self.queries.items():
            self.source.sql(f"CREATE TEMP VIEW oracle AS {query}")
            assert self.target.sql(COLUMNS, name) == self.source.sql(COLUMNS, "oracle"), query
            self.source.sql("DROP VIEW oracle")

    def assert_never_recomputed(self):
        differential = [each for each in self.listed().values() if each["mode"] != "full"]
        assert [each["query"] for each in differential if each["recomputes"]] == []
