"""Finds the conditions by which one node's rows lead to another's, and has those indexed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pg_changelog.views.kinds import FLOATS, INTEGERS, Kind
from pg_changelog.views.nodes import Join, Lookup, Node, kept
from pg_changelog.views.query import reads
from pg_changelog.views.stored import Bag
from pg_changelog.views.syntax import (
    Column,
    Expr,
    as_column,
    bare,
    comparison,
    enclosed,
    is_simple,
    text_of,
    unique,
)

# The server compares the first types with the second by converting them, which no index can follow.
_CONVERSIONS = (
    (INTEGERS, ("numeric",), "numeric"),
    ((*INTEGERS, "numeric"), FLOATS, "float8"),
    (("bpchar",), ("text",), "text"),
)


class Side:
    """A node that may still get more columns, or a table of its own, for the sake of lookups."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.lookups: list[Lookup] = []
        self._keys: dict[Expr, Column] = {}

    def has(self, expr: Expr) -> bool:
        return bool(reads(expr)) and set(reads(expr)) <= set(self.node.columns) and is_simple(expr)

    def kind(self, expr: Expr) -> Kind:
        graph, column = self.node.graph, as_column(expr)
        return graph.kinds(self.node, [column])[0] if column else graph.kind_of(self.node, expr)

    def key(self, expr: Expr) -> Column:
        """A column that compares as the expression does."""
        expr = bare(expr)
        column, inner = as_column(expr), as_column(expr[:1])
        if inner and expr[1:2] == ("::",) and self._is_relabelled(inner, text_of(expr[2:])):
            column = inner
        if not column and expr not in self._keys:
            self._keys[expr] = self.node.graph.column("key")
            self.node = Join([self.node], [], kept(self.node.columns) | {self._keys[expr]: expr})
        return column or self._keys[expr]

    def _is_relabelled(self, column: Column, type_name: str) -> bool:
        """As a varchar is to text, and a domain to its base."""
        own = self.kind((column,)).name
        spelled = {"varchar": "text", "int2": "smallint", "int4": "integer", "int8": "bigint"}
        return spelled.get(own, own) == type_name

    def finish(self) -> Node:
        if not all(map(self.node.can_look_up, self.lookups)):
            self.node = Bag(self.node)
        for lookup in self.lookups:
            self.node.prepare_for(lookup)
        return self.node


class Link(NamedTuple):
    """An equality between the columns of two sides."""

    keys: dict[Side, Column]
    condition: Expr


def owner(sides: Iterable[Side], expr: Expr) -> Side | None:
    return next((side for side in sides if side.has(expr)), None)


def _converted(expr: Expr, own: Kind, other: Kind) -> Expr:
    for lower, higher, name in _CONVERSIONS:
        if own.name in lower and other.name in higher:
            return enclosed(expr), "::", name
    return expr


def link(
    conditions: Sequence[Expr], sides: Sequence[Side], center: Side | None = None
) -> tuple[list[Link], list[Expr]]:
    """Returns the equalities and the other conditions. With a `center`, only its own count."""
    links: list[Link] = []
    rest: list[Expr] = []
    ranges: list[dict[Side, Expr]] = []
    for condition in conditions:
        left, operator, right = comparison(condition) or ((), "", ())
        a, b = owner(sides, left), owner(sides, right)
        if not a or not b or a is b or center not in (None, a, b):
            rest.append(condition)
        elif operator == "=" and a.kind(left).method and b.kind(right).method:
            keys = {
                a: a.key(_converted(left, a.kind(left), b.kind(right))),
                b: b.key(_converted(right, b.kind(right), a.kind(left))),
            }
            # A relabelling cast stays, because it may decide which operator is meant.
            ends = [
                enclosed(e) if keys[s] in reads(e) else keys[s] for s, e in ((a, left), (b, right))
            ]
            links.append(Link(keys, (ends[0], "=", ends[1])))
        else:
            rest.append(condition)
            ranges += [{a: left, b: right}] if operator not in ("=", "<>") else []
    pairs = unique(frozenset(each.keys) for each in links)
    for pair in pairs:
        for side in (side for side in sides if side in pair):
            columns = unique(each.keys[side] for each in links if each.keys.keys() == pair)
            side.lookups.append(Lookup(tuple(columns)))
    for side, expr in (end for each in ranges if set(each) not in pairs for end in each.items()):
        if (column := as_column(expr)) and side.kind(expr).is_short:
            side.lookups.append(Lookup((column,), is_range=True))
    return links, rest


def join(nodes: Sequence[Node], conditions: Sequence[Expr], wanted: Sequence[Column]) -> Node:
    """An inner join on conditions without subqueries. Many inputs are joined a few at a time."""
    sides = [Side(node) for node in nodes]
    links, rest = link(conditions, sides)
    pending = [*(each.condition for each in links), *rest]
    waiting = [side.finish() for side in _connected(sides, links)]
    while True:
        inputs, waiting = waiting[: Join.MOST_INPUTS], waiting[Join.MOST_INPUTS :]
        present = [column for node in inputs for column in node.columns]
        now = [each for each in pending if set(reads(each)) <= set(present)]
        pending = [each for each in pending if each not in now]
        needed = {*wanted, *reads(*pending)}
        joined = Join(inputs, now, kept(column for column in present if column in needed))
        if not waiting:
            return joined
        waiting.insert(0, joined)


def _connected(sides: Sequence[Side], links: Sequence[Link]) -> list[Side]:
    """Puts each side after one that it is linked to, where there is any."""
    placed, left = [sides[0]], list(sides[1:])
    while left:
        near = (
            s for s in left for k in links if s in k.keys and not k.keys.keys().isdisjoint(placed)
        )
        if not (side := next(near, None)):
            side = left[0]
            side.node.graph.notes.append(
                "a join has no equality, so a change on one side is compared with all of the other"
            )
        placed.append(side)
        left.remove(side)
    return placed
