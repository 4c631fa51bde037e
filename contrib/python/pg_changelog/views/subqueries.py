"""Turns the subqueries of expressions into SQL over nodes, and finds what each must watch."""

from collections.abc import Sequence
from typing import Protocol

from pg_changelog.views.dependent import Dependent, Flips, Watch, watch_changes
from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.graph import listed, where
from pg_changelog.views.grouping import distinct
from pg_changelog.views.linking import Side, link, owner
from pg_changelog.views.nodes import Lookup, Node, kept
from pg_changelog.views.quantifiers import is_plain, without_quantifiers
from pg_changelog.views.query import (
    Joined,
    Query,
    Range,
    SetOperation,
    columns_of,
    correlation,
    flatten,
    reads,
)
from pg_changelog.views.stored import store
from pg_changelog.views.syntax import (
    AGGREGATE,
    WINDOW,
    Column,
    Expr,
    Group,
    Item,
    Subquery,
    calls,
    comparison,
    enclosed,
    has_subquery,
    is_simple,
    text_of,
)


class Planning(Protocol):
    def plan(self, query: Query) -> tuple[Node, list[Column]]: ...

    def rows(
        self, sources: Sequence[Range | Joined], conditions: Sequence[Expr], values: Sequence[Expr]
    ) -> tuple[Node, list[Column]]: ...


def evaluate(
    planner: Planning, node: Node, conditions: Sequence[Expr], outputs: dict[Column, Expr]
) -> Node:
    """Filters and projects a node by expressions that have subqueries."""
    side = Side(node)
    writer = _Writer(planner, [side])
    tests = [writer.expression(each, is_condition=True) for each in conditions]
    values = {column: writer.expression(each) for column, each in outputs.items()}
    source = side.finish()
    watched = reads(*(each for watch in writer.watches for each in watch.conditions))
    values = kept(column for column in watched if column in source.columns) | values
    stored = Dependent(source, tests, values, writer.watches).stored
    for lookup in side.lookups:
        if set(lookup.columns) <= set(stored.columns):
            stored.prepare_for(lookup)
    return stored


def _is_correlated(source: Range | Joined) -> bool:
    return bool(correlation(Query({}, [source])))


class _Writer:
    """Writes one query's expressions. `sides` has its rows, and those of the queries around it."""

    def __init__(self, planner: Planning, sides: Sequence[Side]) -> None:
        self._planner = planner
        self._sides = sides
        self._graph = sides[0].node.graph
        self.watches: list[Watch] = []

    def expression(self, expr: Expr, is_condition: bool = False) -> Expr:
        if not has_subquery(expr):
            return expr
        return self._words(without_quantifiers(expr, self._planner.plan, is_condition))

    def _words(self, words: Expr) -> Expr:
        if len(words) > 1 and (compared := self._comparison(words)):
            return compared
        return tuple(self._item(*pair) for pair in zip((None, *words), words, strict=False))

    def _item(self, before: Item | None, item: Item) -> Item:
        if isinstance(item, Group):
            return Group(self._words(item.items), item.kind)
        if not isinstance(item, Subquery):
            return item
        if before == "ARRAY" and not correlation(item.query):
            raise NotDifferential("ARRAY(SELECT ...) over a whole table", "use array_agg")
        return f"({self._query(item.query, is_existence=before == 'EXISTS')})"

    def _comparison(self, words: Expr) -> Expr | None:
        """Of rows that are compared with one shared value, only those between its old and its new
        amount can change their answer.
        """
        left, operator, right = comparison(words) or ((), "", ())
        own, shared = (left, right) if has_subquery(right) else (right, left)
        is_shared = not (reads(shared) or calls(AGGREGATE, shared) or calls(WINDOW, shared))
        side = owner(self._sides, own)
        if not (side and has_subquery(shared) and is_shared and side.kind(own).is_sortable):
            return None
        node, [value] = self._planner.rows([], [], [shared])
        key, changes, is_range = side.key(own), node.delta(), operator not in ("=", "<>")
        side.lookups.append(Lookup((key,), is_range))
        self.watches.append(watch_changes(node, (value, "IS", "NULL")))
        if is_range:
            ends = [f"(SELECT {value.name} FROM {changes.relation} WHERE w {s} 0)" for s in "<>"]
            for low, high in (ends, reversed(ends)):
                self.watches.append(Watch(changes, (), (), ((key, ">=", low), (key, "<=", high))))
        else:
            self.watches.append(watch_changes(node, (key, "=", value)))
        now = f"(SELECT {value.name} FROM {node.relation})"
        return (enclosed(own), operator, now) if own is left else (now, operator, enclosed(own))

    def _query(self, query: Query, is_existence: bool = False) -> str:
        if correlation(query):
            return self._correlated(query, is_existence and is_plain(query))
        node, columns = self._planner.plan(query)
        node = distinct(node, []) if is_existence else store(node, columns)
        self.watches.append(watch_changes(node))
        return f"SELECT {listed([] if is_existence else columns)} FROM {node.relation} AS x"

    def _correlated(self, query: Query, is_existence: bool) -> str:
        """All that does not depend on the outer row becomes a node. The rest stays as it is."""
        leaves, conditions = flatten(query.sources)
        conditions += query.where
        if any(map(_is_correlated, leaves)):
            head, tail = self._clauses(query, conditions)
            return f"{head} FROM {self._derived(leaves)}{tail}"
        own = set(columns_of(leaves))
        outer = [each for each in conditions if not own.issuperset(reads(each))]
        rest = [*query.results, *(query.group or ()), *query.having]
        wanted = [(column,) for column in reads(*outer, *rest) if column in own]
        node, _ = self._planner.rows(leaves, [c for c in conditions if c not in outer], wanted)
        if is_existence and not wanted:
            node = distinct(node, [])
        side = Side(node)
        links, others = link(outer, [side, *self._sides], side)
        if wanted and not links:
            self._graph.notes.append(
                "a subquery has no equality with the query around it, so a change in it is "
                "compared with all rows of that query"
            )
        filters, results = (_Writer(self._planner, [side, *self._sides]) for _ in range(2))
        tests = [filters.expression(each, is_condition=True) for each in others]
        head, tail = results._clauses(query, [*(each.condition for each in links), *tests])
        node = side.finish()
        # With any condition but equalities, the server could not begin with the changes.
        narrowing = [each.condition for each in links] or list(filter(is_simple, others))
        changed = node
        if is_existence and links and own.isdisjoint(reads(*others)):
            changed = Flips(node, list({each.keys[side]: None for each in links}))
        self.watches.append(watch_changes(changed, *narrowing))
        self.watches += [each.through(node, narrowing) for each in filters.watches]
        # An aggregate gives a row even where the subquery finds none.
        self.watches += [
            each
            if set(node.columns).isdisjoint(reads(*each.conditions))
            else each.through(node, narrowing)
            for each in results.watches
        ]
        return f"{head} FROM {node.relation} AS x{tail}"

    def _derived(self, leaves: Sequence[Range | Joined]) -> str:
        only = leaves[0]
        if len(leaves) > 1 or isinstance(only, Joined):
            raise NotDifferential("a join in a subquery, of which one part names the outer query")
        if isinstance(only.body, SetOperation):
            word = only.body.word + " ALL" * only.body.keeps_duplicates
            rows = f"({self._query(only.body.left)}) {word} ({self._query(only.body.right)})"
        else:
            assert isinstance(only.body, Query)
            rows = self._query(only.body)
        places = (
            only.body.left.outputs if isinstance(only.body, SetOperation) else only.body.outputs
        )
        names = listed(only.columns.get(n) or self._graph.name("unused") for n in places)
        return f"({rows}) AS x" + (f" ({names})" if names else "")

    def _clauses(self, query: Query, conditions: Sequence[Expr]) -> tuple[str, str]:
        """What comes before FROM, and what after its tables."""

        def texts(exprs: Sequence[Expr]) -> list[str]:
            return [text_of(self.expression(each)) for each in exprs]

        head = "SELECT DISTINCT" if query.is_distinct else "SELECT"
        if query.distinct_on:
            head += f" DISTINCT ON ({listed(texts(query.distinct_on))})"
        head += f" {listed(texts(list(query.outputs.values())))}"
        sql = where(texts(conditions))
        if query.group is not None:
            sql += f" GROUP BY {listed(texts(query.group)) or '()'}"
        sql += where(texts(query.having), "HAVING")
        if query.order:
            values = texts([sort.value for sort in query.order])
            pairs = zip(values, query.order, strict=True)
            sql += f" ORDER BY {listed(f'{value} {sort.direction}' for value, sort in pairs)}"
        return head, f"{sql} {query.limit}" if query.limit else sql
