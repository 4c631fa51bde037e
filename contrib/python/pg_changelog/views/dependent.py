"""Rows whose presence or values depend on subqueries.

Their result is stored. When a subquery's tables change, the rows that this may concern are found
and evaluated again. For all other rows the subquery's answer is what it was, so their own changes
can be evaluated on the new tables, whether they came or went.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pg_changelog.views.graph import Step, listed, where
from pg_changelog.views.nodes import Delta, Node, assignments
from pg_changelog.views.query import reads
from pg_changelog.views.stored import Bag
from pg_changelog.views.syntax import Column, Expr, unique


class Watch(NamedTuple):
    """Holds for each row that a delta may concern: rows of `tables` meet the `conditions`."""

    delta: Delta
    tables: tuple[str, ...]
    columns: tuple[Column, ...]
    """Those of the tables."""
    conditions: tuple[Expr, ...]

    def through(self, node: Node, conditions: Sequence[Expr]) -> "Watch":
        """From a subquery in a subquery, to the query around both."""
        return Watch(
            self.delta,
            (*self.tables, node.relation),
            (*self.columns, *node.columns),
            (*self.conditions, *conditions),
        )

    def sql(self, outer: Node, holds: bool) -> str:
        known = {*self.columns, *outer.columns}
        conditions = [each for each in self.conditions if known.issuperset(reads(each))]
        if not self.tables:
            return f"({where(conditions or ['true'], '').strip()}){'' if holds else ' IS NOT TRUE'}"
        tables = listed(f"{table} AS w{n}" for n, table in enumerate(self.tables))
        return f"{'' if holds else 'NOT '}EXISTS (SELECT FROM {tables}{where(conditions)})"


def watch_changes(node: Node, *conditions: Expr) -> Watch:
    return Watch(node.delta(), (node.delta().relation,), tuple(node.columns), conditions)


class Flips(Node):
    """Has only a delta: the keys that a node has gained its first row of, or lost its last."""

    def __init__(self, source: Node, keys: Sequence[Column]) -> None:
        super().__init__(source.graph, "flips", keys, source.relation)
        self._source = source

    def _delta_steps(self) -> list[Step]:
        changes, names = self._source.delta(), listed(self.columns)
        same = where(f"x.{key.name} = d.{key.name}" for key in self.columns)
        query = (
            f"SELECT * FROM (SELECT {names}, sum(w)::int8 AS w FROM {changes.relation} AS x "
            f"GROUP BY {names} HAVING sum(w) <> 0 OFFSET 0) AS d WHERE NOT EXISTS "
            f"(SELECT FROM {self.relation} AS x{same} OFFSET greatest(d.w, 0))"
        )
        return [self._gather(query, [changes], by_index=True)]


class Dependent(Node):
    """Use its `stored`. The outputs must include the columns that the watches look at."""

    def __init__(
        self,
        source: Node,
        conditions: Sequence[Expr],
        outputs: Mapping[Column, Expr],
        watches: Sequence[Watch],
    ) -> None:
        self._source, self._conditions, self._outputs = source, conditions, outputs
        self._watches = unique(watches)
        super().__init__(source.graph, "subquery", outputs, f"({self._select(source.relation)})")
        self.stored = Bag(self)

    def _select(self, rows: str, *weight: str) -> str:
        selected = listed(assignments(self._outputs), weight)
        return f"SELECT {selected} FROM {rows} AS x{where(self._conditions)}"

    def _among(self, rows: str, first: int) -> str:
        """The rows for which that watch is the first to hold. There may be none with its number."""
        watches = enumerate(self._watches[: first + 1])
        tests = where(watch.sql(self._source, n == first) for n, watch in watches)
        return f"(SELECT * FROM {rows} AS x{tests} OFFSET 0)"

    def _delta_steps(self) -> list[Step]:
        own = self._source.delta()
        unconcerned = self._among(own.relation, len(self._watches))
        steps = [self._gather(self._select(unconcerned, "w"), [own])]
        for n, watch in enumerate(self._watches):
            before = self._among(self.stored.relation, n)
            query = (
                f"{self._select(self._among(self._source.relation, n), '1')} "
                f"UNION ALL SELECT {listed(self.columns, ['-1'])} FROM {before} AS x"
            )
            steps.append(self._gather(query, [watch.delta]))
        return steps
