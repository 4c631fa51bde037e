"""Builds the nodes for a query, clause by clause, in the order in which SQL evaluates them."""

from collections.abc import Sequence

from pg_changelog.views import subqueries
from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.graph import Graph, listed
from pg_changelog.views.grouping import Call, distinct, group, read_call
from pg_changelog.views.linking import Side, join, link
from pg_changelog.views.nodes import (
    Branch,
    Constant,
    Join,
    Node,
    OuterJoin,
    Repeat,
    Source,
    Union,
    assignments,
    kept,
    project,
)
from pg_changelog.views.quantifiers import exists
from pg_changelog.views.query import (
    Joined,
    Query,
    Range,
    SetOperation,
    Values,
    columns_of,
    flatten,
    planned,
    ranges,
    reads,
)
from pg_changelog.views.stored import Bag, Keyed, order_by, store
from pg_changelog.views.syntax import (
    AGGREGATE,
    WINDOW,
    Column,
    Expr,
    Group,
    Subquery,
    as_column,
    bare,
    calls,
    clauses,
    has_subquery,
    inside,
    replaced,
    split,
    text_of,
    unique,
)
from pg_changelog.views.target import Table

Rows = tuple[Node, list[Column]]
"""A node, which may have more columns, and the one that holds each value that was asked for."""

# How often a row is in the result, given how often it is on the left and on the right.
_COPIES = {
    ("INTERSECT", True): "least({l}, {r})",
    ("INTERSECT", False): "least({l}, {r}, 1)",
    ("EXCEPT", True): "{l} - {r}",
    ("EXCEPT", False): "({r} = 0)::int",
}


class _Outputs(dict[Column, Expr]):
    """The columns of a node that is yet to be built."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def column_for(self, expr: Expr) -> Column:
        expr = bare(expr)
        known = as_column(expr) or next((c for c, other in self.items() if other == expr), None)
        column = known or self._graph.column(next((c.name for c in reads(expr)), "value")[:-1])
        self[column] = expr
        return column


class Planner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._planned: dict[Query, Rows] = {}

    def plan(self, query: Query) -> Rows:
        node, columns = self.results(query)
        return node, columns[: len(query.outputs)]

    def results(self, query: Query) -> Rows:
        """Also has the values to sort by. A CTE is planned once, however often it is read."""
        if query not in self._planned:
            node, columns = self._selected(query)
            self._planned[query] = self._narrowed(query, node, columns), columns
        return self._planned[query]

    def rows(
        self, sources: Sequence[Range | Joined], conditions: Sequence[Expr], values: Sequence[Expr]
    ) -> Rows:
        """FROM and WHERE."""
        leaves, pending = flatten(sources)
        pending = unique([*pending, *conditions])
        nodes: list[Node] = []
        for leaf in leaves:
            own = set(columns_of([leaf]))
            tests = [
                c for c in pending if own.issuperset(reads(c) or [None]) and not has_subquery(c)
            ]
            pending = [each for each in pending if each not in tests]
            wanted = [column for column in reads(*values, *pending) if column in own]
            node = self._leaf(leaf, unique([*wanted, *reads(*tests)]))
            nodes.append(Join([node], tests, kept(wanted)) if tests else node)
        node = nodes[0] if nodes else Constant(self._graph, [], "SELECT")
        if len(nodes) > 1:
            plain = [each for each in pending if not has_subquery(each)]
            pending = [each for each in pending if each not in plain]
            node = join(nodes, plain, reads(*values, *pending))
        return self._computed(node, pending, values)

    def _computed(self, node: Node, conditions: Sequence[Expr], values: Sequence[Expr]) -> Rows:
        outputs = _Outputs(self._graph)
        columns = [outputs.column_for(value) for value in values]
        if has_subquery(*conditions, *values):
            return subqueries.evaluate(self, node, conditions, outputs), columns
        is_there = not conditions and set(columns) <= set(node.columns)
        return node if is_there else Join([node], conditions, outputs), columns

    def _leaf(self, leaf: Range | Joined, wanted: list[Column]) -> Node:
        if isinstance(leaf, Joined):
            return self._outer_join(leaf, wanted)
        body, columns = leaf.body, list(leaf.columns.values())
        if isinstance(body, Node):
            return body
        if isinstance(body, Table):
            return Source(self._graph, body, leaf.columns)
        if isinstance(body, Values):
            return Constant(self._graph, columns, text_of(body.rows))
        if isinstance(body, SetOperation):
            return self._set_operation(body, columns)
        node, outputs = self.plan(body)
        by_place = dict(zip(body.outputs, outputs, strict=True))
        return Join([node], [], {column: (by_place[n],) for n, column in leaf.columns.items()})

    def _outer_join(self, joined: Joined, wanted: list[Column]) -> Node:
        """The matched rows, and beside them those of each kept side for which no match exists."""
        right_own = set(columns_of([joined.right]))
        early = [c for c in joined.on if joined.kind == "LEFT" and right_own.issuperset(reads(c))]
        on = [each for each in joined.on if each not in early]
        sides = []
        for source, tests in ((joined.left, []), (joined.right, early)):
            own = [c for c in columns_of([source]) if c in wanted or c in reads(*on)]
            sides.append(Side(project(self.rows([source], tests, [(c,) for c in own])[0], own)))
        links, rest = link(on, sides)
        on = [*(each.condition for each in links), *rest]
        left, right = (side.finish() for side in sides)
        matched, _ = self.rows([planned(left), planned(right)], on, [(c,) for c in wanted])
        branches = [Branch(matched, wanted)]
        for one, other in [(left, right), (right, left)][: 1 + (joined.kind == "FULL")]:
            absent = ("NOT", exists(Query({}, [planned(other)]), *on))
            alone, _ = self._computed(one, [absent], [(c,) for c in wanted if c in one.columns])
            branches.append(Branch(alone, wanted, other))
        if has_subquery(*on):
            return Union(wanted, branches)
        return OuterJoin(wanted, branches, [left, right], on)

    def _set_operation(self, operation: SetOperation, columns: list[Column]) -> Node:
        sides = [self.plan(operation.left), self.plan(operation.right)]
        if operation.word == "UNION":
            union = Union(columns, [Branch(*side) for side in sides])
            return union if operation.keeps_duplicates else distinct(union, columns)
        tags = [self._graph.column(name) for name in ("on_left", "on_right")]
        marks = (["1", "NULL::int"], ["NULL::int", "1"])
        branches = [Branch(n, [*own, *mark]) for (n, own), mark in zip(sides, marks, strict=True)]
        counts = {self._graph.column("count"): Call("count", tag) for tag in tags}
        left, right = (column.name for column in counts)
        amount = _COPIES[operation.word, operation.keeps_duplicates].format(l=left, r=right)
        having: list[Expr] = [(f"{left} > 0 AND {amount} > 0",)]
        copies = self._graph.column("copies")
        outputs: dict[Column, Expr] = {copies: (amount,)} if operation.keeps_duplicates else {}
        both = Union([*columns, *tags], branches)
        node = group(both, columns, counts, having, outputs, spelled_by=tags[0])
        return Repeat(node, columns, copies) if operation.keeps_duplicates else node

    def _selected(self, query: Query) -> Rows:
        values = query.results
        conditions: list[Expr] = []
        windows = calls(WINDOW, *values)
        if query.group is not None:
            node, conditions, values = self._grouped(query)
        elif not windows:
            return self.rows(query.sources, query.where, values)
        else:
            node, _ = self.rows(query.sources, query.where, [(c,) for c in reads(*values)])
        while windows := calls(WINDOW, *values):
            node, values = self._windowed(node, conditions, values, windows)
            conditions = []
        return self._computed(node, conditions, values)

    def _grouped(self, query: Query) -> tuple[Node, list[Expr], list[Expr]]:
        """Returns the groups, and the conditions and values that remain to be evaluated on them."""
        inputs, exprs = _Outputs(self._graph), [*query.having, *query.results]
        keys = {key: inputs.column_for(key) for key in query.group or ()}
        found = {call: self._graph.column(str(call.items[0])) for call in calls(AGGREGATE, *exprs)}
        aggregates = {c: read_call(call.items, inputs.column_for) for call, c in found.items()}
        known: list[tuple[Expr, Column]] = [((call,), column) for call, column in found.items()]
        known += [(key, column) for key, column in keys.items() if reads(key) or has_subquery(key)]
        exprs = [replaced(expr, known) for expr in exprs]
        implied = [c for c in reads(*exprs) if c not in aggregates and c not in keys.values()]
        self._require_determined(query, implied)
        key_columns = unique([*keys.values(), *(inputs.column_for((c,)) for c in implied)])
        node, columns = self.rows(query.sources, query.where, list(inputs.values()))
        node = Join([node], [], {own: (c,) for own, c in zip(inputs, columns, strict=True)})
        having, values = exprs[: len(query.having)], exprs[len(query.having) :]
        later = [each for each in having if has_subquery(each)]
        # Whatever needs no more than its group is stored with it.
        outputs = _Outputs(self._graph)
        if not (later or has_subquery(*values) or calls(WINDOW, *values)):
            values = [(outputs.column_for(value),) for value in values]
        for column in reads(*later, *values):
            outputs.setdefault(column, (column,))
        now = [each for each in having if each not in later]
        return group(node, key_columns, aggregates, now, outputs), later, values

    def _require_determined(self, query: Query, columns: list[Column]) -> None:
        """A column may be left out of GROUP BY if that has the primary key of its table."""
        for each in ranges(query.sources):
            if set(columns).isdisjoint(each.columns.values()):
                continue
            key = self._graph.target.primary_key(each.body) if isinstance(each.body, Table) else []
            if not key or any((each.columns.get(n),) not in (query.group or ()) for n in key):
                raise NotDifferential("a value that is not written as in its GROUP BY")

    def _windowed(
        self, node: Node, conditions: list[Expr], values: list[Expr], windows: list[Group]
    ) -> tuple[Node, list[Expr]]:
        """Evaluates the window functions that have the partitions of the first."""
        partition = _partition(windows[0])
        if not partition:
            raise NotDifferential(f"the window function {windows[0].items[0]} without PARTITION BY")
        alike = [each for each in windows if set(_partition(each)) == set(partition)]
        results = {each: self._graph.column(str(each.items[0])) for each in alike}
        values = [replaced(v, [((call,), c) for call, c in results.items()]) for v in values]
        tests = unique(each for call in alike for each in _subqueries(call.items))
        wanted = [*partition, *tests, *((c,) for c in reads(*values, *(w.items for w in alike)))]
        node, columns = self._computed(
            node, conditions, [w for w in wanted if w[0] not in results.values()]
        )
        keys, bag = unique(columns[: len(partition)]), Bag(project(node, columns))
        known = list(zip(tests, columns[len(partition) :], strict=False))
        outputs = kept([*keys, *(c for c in reads(*values) if c in bag.columns)])
        outputs |= {column: replaced((call,), known) for call, column in results.items()}
        select = f"SELECT {listed(assignments(outputs))} FROM {bag.relation} WHERE "
        return Keyed("windows", outputs, keys, bag, bag, lambda groups: select + groups), values

    def _narrowed(self, query: Query, node: Node, columns: list[Column]) -> Node:
        """DISTINCT and LIMIT."""
        own, rest = unique(columns), columns[len(query.outputs) :]
        order = [(column, sort.direction) for column, sort in zip(rest, query.order, strict=False)]
        if query.is_distinct:
            node = distinct(node, own)
        if keys := unique(rest[len(order) :]):
            bag = Bag(project(node, own))
            select = f"SELECT DISTINCT ON ({listed(keys)}) {listed(own)} FROM {bag.relation} WHERE "
            node = Keyed("firsts", own, keys, bag, bag, lambda g: select + g + order_by(order))
        if not query.limit:
            return node
        if query.limit.rows.startswith("NULL"):
            raise NotDifferential("OFFSET without LIMIT")
        every = store(node, own)
        first = every.first([], order, str(query.limit.from_the_start()))
        rows = f"SELECT {listed(own)} FROM ({first}) AS x{order_by(order)} {query.limit}"
        return Keyed("limit", own, [], every, every, lambda _: rows)


def _partition(call: Group) -> list[Expr]:
    part = clauses(inside(call.items[-1]), "PARTITION", "ORDER", "ROWS", "RANGE", "GROUPS")
    return [bare(key) for key in split(part.get("PARTITION", ()))]


def _subqueries(words: Expr) -> list[Expr]:
    """Each subquery, with the words that make it a value."""
    found: list[Expr] = []
    for before, item in zip((None, *words), words, strict=False):
        if isinstance(item, Subquery):
            found.append(words if before in ("IN", "ANY", "ALL", "EXISTS") else (item,))
        elif isinstance(item, Group):
            found += _subqueries(item.items)
    return found
