"""GROUP BY and its aggregates.

Counts and exact sums are kept in a tally, to which a batch adds its changes. For any other
aggregate the arguments are stored: `min` and `max` find their value by an index, and the rest read
their group again. Sums of floats are among those, because subtracting would let them drift.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.graph import Step, listed, where
from pg_changelog.views.kinds import INTEGERS
from pg_changelog.views.nodes import Node, assignments, kept, project
from pg_changelog.views.query import reads
from pg_changelog.views.stored import Bag, Keyed, Stored, image_of
from pg_changelog.views.syntax import (
    Column,
    Expr,
    Group,
    bare,
    clauses,
    enclosed,
    has_subquery,
    inside,
    joined,
    split,
    text_of,
    unique,
)

_ORDERED = ("array_agg", "string_agg", "xmlagg", "json_agg", "jsonb_agg")
_DIRECTIONS = ("DESC", "NULLS", "USING")


class Call(NamedTuple):
    """An aggregate over the columns of the node that is grouped."""

    name: str
    argument: Column | None = None
    """NULL in the rows that it leaves out. None stands for `*`."""
    distinct: Sequence[Column] = ()
    other: Expr = ()
    """The whole call, unless it is a count."""


def read_call(words: Expr, column_for: Callable[[Expr], Column]) -> Call:
    """`column_for` provides a column that holds an expression."""
    part = clauses(words, "WITHIN GROUP", "FILTER")
    name, inner = text_of(part[""][:-1]), clauses(inside(part[""][-1]), "ORDER")
    is_distinct = inner[""][:1] == ("DISTINCT",)
    arguments = split(inner[""][is_distinct:])
    condition = enclosed(inside(part["FILTER"][0])[1:]) if "FILTER" in part else None

    def column(value: Expr) -> Column:
        """A row that the filter leaves out must not raise an error."""
        guarded = ("CASE", "WHEN", condition, "THEN", enclosed(value), "END") if condition else None
        return column_for(guarded or value)

    def held(value: Expr) -> Expr:
        return (column(value),) if reads(value) or has_subquery(value) else value

    def sorts(words: Expr) -> Expr:
        terms = (clauses(term, *_DIRECTIONS)[""] for term in split(words))
        pairs = zip(terms, split(words), strict=True)
        return ("ORDER", "BY", *joined(held(value) + term[len(value) :] for value, term in pairs))

    if name == "count":
        value = bare(arguments[0])
        fields = split(inside(value[1])) if len(value) == 2 and value[0] == "ROW" else []
        counts_rows = value == ("*",) or bool(fields)
        argument = (
            column(("1",) if counts_rows else value) if condition or not counts_rows else None
        )
        keys = [*map(column, fields), *filter(None, [argument])] if is_distinct else []
        return Call(name, argument, keys)
    if name in _ORDERED and not is_distinct and "ORDER" not in inner:
        raise NotDifferential(f"{name} without ORDER BY", "put an ORDER BY inside the call")
    written = (*inner[""][:is_distinct], *joined(map(held, arguments)))
    call = (*part[""][:-1], Group(written + (sorts(inner["ORDER"]) if "ORDER" in inner else ())))
    if "WITHIN GROUP" in part:
        call += ("WITHIN GROUP", Group(sorts(inside(part["WITHIN GROUP"][0])[2:])))
    if condition:
        call += ("FILTER", Group(("WHERE", column_for((condition,)))))
    if name not in ("sum", "avg", "min", "max") or len(arguments) != 1:
        return Call(name, other=call)
    argument = column(arguments[0])
    return Call(name, argument, [argument] * is_distinct, call)


class Tally(Stored):
    """Counts and sums by group. A group has a row for each spelling of its keys, and for each scale
    of a numeric argument, so that its results are printed as if the departed rows had never been.
    NaN and the infinities have rows of their own too, since they cannot be subtracted.
    """

    def __init__(self, source: Node, keys: Sequence[Column], calls: Sequence[Call]) -> None:
        arguments = unique(call.argument for call in calls if call.argument)
        summed = unique(call.argument for call in calls if call.argument and call.name != "count")
        self._keys = keys
        self._types = {
            c: k.name for c, k in zip(summed, source.graph.kinds(source, summed), strict=True)
        }
        numerics = [c.name for c in summed if self._types[c] == "numeric"]
        self._classes = {f"{c}_scale": f"coalesce(scale({c}), {c})" for c in numerics}
        self._totals = {"n": "w"}
        self._totals |= {f"{c.name}_n": f"w * num_nonnulls({c.name})" for c in arguments}
        self._totals |= {f"{c.name}_sum": f"w * {c.name}::numeric" for c in summed}
        kinds = source.graph.kinds(source, keys)
        inexact = [key for key, kind in zip(keys, kinds, strict=True) if not kind.is_exact]
        self._spelling = [image_of(inexact)] if inexact else []
        everything = f"(SELECT *, 1 AS w FROM {source.relation} AS x)"
        super().__init__(source, "tally", keys, self._added_up(self._terms(everything)))
        self._changed = self.in_groups(keys, source)

    def _terms(self, changes: str) -> str:
        terms = (f"{sql} AS {name}" for name, sql in (self._classes | self._totals).items())
        return f"SELECT {listed(self._keys, terms)} FROM {changes} AS x"

    def _added_up(self, terms: str) -> str:
        sums = (f"sum({name}) AS {name}" for name in self._totals)
        groups = listed(self._keys, self._classes, self._spelling) or "()"
        return (
            f"SELECT {listed(self._keys, self._classes, sums)} FROM ({terms}) AS x "
            f"GROUP BY {groups} HAVING sum(n) <> 0"
        )

    def _upkeep(self) -> list[Step]:
        changes = self._source.delta()
        rows = self._added_up(f"TABLE gone UNION ALL {self._terms(changes.relation)}")
        sql = (
            f"WITH gone AS (DELETE FROM {self.relation} WHERE {self._changed} RETURNING *) "
            f"INSERT INTO {self.relation} {rows}"
        )
        return [Step("delta", sql, [changes.name], by_index=True)]

    def result(self, call: Call) -> str:
        """The call's value, as an aggregate over the rows of one group here."""
        name = call.argument.name if call.argument else ""
        count = f"sum({name}_n)" if name else "sum(n)"
        if call.name == "count" or not call.argument:
            return f"coalesce({count}, 0)::int8"
        part = f"{name}_sum"
        if self._types[call.argument] == "numeric":
            part = f"CASE WHEN scale({name}_scale) IS NULL THEN {name}_scale ELSE {part} END"
        total = f"CASE WHEN {count} > 0 THEN sum({part}) END"
        if call.name == "avg":
            return f"{total} / {count}"
        return f"{total}::int8" if self._types[call.argument] in ("int2", "int4") else total


def _is_tallied(node: Node, call: Call) -> bool:
    if call.name not in ("sum", "avg") or not call.argument:
        return call.name == "count"
    return node.graph.kinds(node, [call.argument])[0].name in (*INTEGERS, "numeric")


def _distinct_results(node: Node, keys: Sequence[Column], calls: list[Call]) -> dict[int, str]:
    results: dict[int, str] = {}
    for values in unique(tuple(call.distinct) for call in calls):
        alike = [call for call in calls if tuple(call.distinct) == values]
        tally = Tally(distinct(node, unique([*keys, *values])), keys, alike)
        results |= {id(c): f"(SELECT {tally.result(c)} {tally.whole_group(keys)})" for c in alike}
    return results


def _stored_results(node: Node, keys: Sequence[Column], calls: list[Call]) -> dict[int, str]:
    if not calls:
        return {}
    arguments = (c for call in calls for c in reads(call.other, (call.argument or "",)))
    bag, results = Bag(project(node, [*keys, *arguments])), {}
    for call in calls:
        if call.name in ("min", "max") and call.argument:
            order = [(call.argument, "DESC NULLS LAST" if call.name == "max" else "")]
            first = bag.first(keys, order, "LIMIT 1")
            results[id(call)] = f"(SELECT {call.name}({call.argument.name}) FROM ({first}) AS t)"
        else:
            results[id(call)] = f"(SELECT {text_of(call.other)} {bag.whole_group(keys)})"
            if not keys:
                node.graph.notes.append(
                    f"{call.name} has no GROUP BY, and reads all its values again"
                )
    return results


def group(
    node: Node,
    keys: Sequence[Column],
    calls: Mapping[Column, Call],
    having: Sequence[Expr],
    outputs: Mapping[Column, Expr],
    spelled_by: Column | None = None,
) -> Keyed:
    """Gives the keys and the outputs. The last two may use the keys and the calls' columns.

    Of keys that are equal but print differently, those of rows with `spelled_by` come first.
    """
    tallied = [call for call in calls.values() if _is_tallied(node, call)]
    plain = [call for call in tallied if not call.distinct]
    tally = Tally(node, keys, plain)
    results = {id(call): tally.result(call) for call in plain}
    results |= _distinct_results(node, keys, [call for call in tallied if call.distinct])
    results |= _stored_results(node, keys, [c for c in calls.values() if id(c) not in results])
    values = [f"{results[id(call)]} AS {column.name}" for column, call in calls.items()]
    order = f" ORDER BY {listed(keys)}, {spelled_by.name}_n DESC" if spelled_by and keys else ""
    columns = kept(keys) | dict(outputs)

    def rows(condition: str) -> str:
        return (
            f"SELECT {listed(assignments(columns))} FROM (SELECT {listed(keys, values)} "
            f"FROM (SELECT * FROM {tally.relation} WHERE {condition}{order}) AS g "
            f"GROUP BY {listed(keys) or '()'} OFFSET 0) AS x{where(having)}"
        )

    return Keyed("groups", columns, keys, node, tally, rows)


def distinct(node: Node, columns: Sequence[Column]) -> Keyed:
    """Without columns, it has one row while the node has any."""
    count = node.graph.column("count")
    if columns:
        return group(node, columns, {}, [], {})
    return group(node, [], {count: Call("count")}, [(count, ">", "0")], {})
