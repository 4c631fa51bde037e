"""Spells IN, ANY and ALL over a subquery with EXISTS, which an index can answer."""

import dataclasses
from collections.abc import Callable

from pg_changelog.views.nodes import Node
from pg_changelog.views.query import Query, correlation, planned
from pg_changelog.views.syntax import (
    AGGREGATE,
    WINDOW,
    Column,
    Expr,
    Group,
    Subquery,
    bare,
    calls,
    enclosed,
    joined,
    rewritten,
    split,
)

Plan = Callable[[Query], tuple[Node, list[Column]]]


def is_plain(query: Query) -> bool:
    """Whether each of its rows comes from one row of its FROM."""
    has_stages = query.limit or query.distinct_on or calls(WINDOW, *query.results)
    return query.group is None and not has_stages


def exists(query: Query, *conditions: Expr) -> Group:
    narrowed = dataclasses.replace(query, outputs={}, where=[*query.where, *conditions])
    return Group(("EXISTS", Subquery(narrowed, narrowed)))


def without_quantifiers(expr: Expr, plan: Plan, is_condition: bool) -> Expr:
    """In a condition, NULL is as good as false."""
    words = bare(expr)
    if is_condition and ("AND" in words or "OR" in words):
        word = "AND" if "AND" in words else "OR"
        terms = (without_quantifiers(term, plan, True) for term in split(words, word))
        return joined(((enclosed(term),) for term in terms), word)
    words = _spelled(words, plan, is_condition)
    return rewritten(words, lambda inner: _spelled(inner, plan, False))


def _spelled(words: Expr, plan: Plan, is_condition: bool) -> Expr:
    if (
        len(words) < 3
        or not isinstance(words[-1], Subquery)
        or words[-2] not in ("IN", "ANY", "ALL")
    ):
        return words
    query, is_all = words[-1].query, words[-2] == "ALL"
    size = 0 if words[-2] == "IN" else 2 if words[-4:-3] == ("OPERATOR",) else 1
    left, operator = words[: -2 - size], words[-2 - size : -2] or ("=",)
    values = list(query.outputs.values())
    if calls(AGGREGATE, left) or calls(WINDOW, left):
        return words
    if not correlation(query):
        node, columns = plan(query)
        query, values = Query({}, [planned(node)]), [(column,) for column in columns]
    elif not is_plain(query):
        return words
    fields = split(bare(left)) if len(values) > 1 else [left]
    if operator == (("<>",) if is_all else ("=",)):
        found = _is_among(query, fields, values, is_condition and not is_all)
        return ("NOT", enclosed(found)) if is_all else found
    test = Group((*_row(fields), *operator, *_row(values)))
    decides, answer = (("NOT", test), "false") if is_all else ((test,), "true")
    return _case(exists(query, decides), answer, [exists(query, (test, "IS", "NULL"))])


def _row(fields: list[Expr]) -> Expr:
    items = joined((enclosed(each),) for each in fields)
    return ("ROW", Group(items)) if len(fields) > 1 else items


def _has_null(fields: list[Expr]) -> Expr:
    """IS NULL would look inside a composite value."""
    return "num_nulls", Group(joined(fields)), ">", "0"


def _is_among(query: Query, fields: list[Expr], values: list[Expr], is_condition: bool) -> Expr:
    pairs = list(zip(map(enclosed, fields), map(enclosed, values), strict=True))
    found = exists(query, *((a, "=", b) for a, b in pairs))
    if is_condition:
        return (found,)
    doubt = [(Group((*_row(fields), "=", *_row(values))), "IS", "NULL")] if len(pairs) > 1 else []
    unknowns = [exists(query, _has_null(each), *doubt) for each in (values, fields)]
    return _case(found, "true", unknowns)


def _case(decided: Group, answer: str, unknowns: list[Group]) -> Expr:
    otherwise = "false" if answer == "true" else "true"
    doubts = joined(((each,) for each in unknowns), "OR")
    return ("CASE", "WHEN", decided, "THEN", answer, "WHEN", Group(doubts), "THEN", "NULL",
            "ELSE", otherwise, "END")  # fmt: skip
