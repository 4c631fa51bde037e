"""Expressions, as trees of the words that PostgreSQL prints for them.

The server prints a view with every column qualified, every cast written, and every operator in
brackets of its own. So the brackets give all the structure that a plan needs, and the rest passes
through word for word. A parser that builds and prints its own tree would respell some functions.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from sqlglot.dialects.postgres import Postgres

if TYPE_CHECKING:
    from pg_changelog.views.query import Query

T = TypeVar("T")

AGGREGATE, WINDOW = "aggregate", "window"

_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|`?]+")
_NAME = re.compile(r'[a-z_"].*', re.S)
_CLOSERS = {"(": ")", "[": "]"}
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")


@dataclass(frozen=True)
class Column:
    """Its name is unique in a plan, and stays the same from one node to the next."""

    name: str


@dataclass(frozen=True)
class Group:
    """What is in brackets, or else the whole call of an aggregate or a window function."""

    items: "Expr"
    kind: str = "("


@dataclass(frozen=True)
class Subquery:
    identity: Hashable
    """Its printed words, by which it is known again in GROUP BY."""
    query: "Query" = field(compare=False)


Item = str | Column | Group | Subquery
Expr = tuple[Item, ...]


def tokenize(sql: str) -> Expr:
    open_groups: list[list[Item]] = [[]]
    end = -1
    for token in Postgres().tokenize(sql):
        text, items = sql[token.start : token.end + 1], open_groups[-1]
        last = items[-1] if items and isinstance(items[-1], str) else ""
        if text in _CLOSERS:
            open_groups.append([])
        elif text in _CLOSERS.values():
            open_groups.pop()
            open_groups[-1].append(Group(tuple(items), "(" if text == ")" else "["))
        elif last == "WITHIN":
            items[-1] = "WITHIN GROUP"  # So that it is not taken for the clause GROUP BY.
        elif token.start == end and last and _OPERATOR.fullmatch(last + text):
            items[-1] = last + text
        else:
            items += [text] if text[-1] in "'\"" else text.split()
        end = token.end + 1
    return tuple(open_groups[0])


def text_of(expr: Expr) -> str:
    """The expression may have no subquery."""
    text = ""
    for before, item in zip((None, *expr), expr, strict=False):
        is_call = isinstance(item, Group) and item.kind in _CLOSERS and is_name(before)
        is_tight = before in (None, ".", "::") or item in (".", "::", ",") or is_call
        text += "" if is_tight else " "
        if isinstance(item, Group):
            opener = item.kind if item.kind in _CLOSERS else ""
            text += opener + text_of(item.items) + _CLOSERS.get(item.kind, "")
        else:
            assert not isinstance(item, Subquery)
            text += item.name if isinstance(item, Column) else item
    return text


def is_name(item: Item | None) -> bool:
    """The server prints keywords in capitals, and quotes a name that has any."""
    return isinstance(item, str) and bool(_NAME.fullmatch(item))


def name_of(item: Item) -> str:
    assert isinstance(item, str)
    return item[1:-1].replace('""', '"') if item.startswith('"') else item


def inside(item: Item) -> Expr:
    assert isinstance(item, Group)
    return item.items


def split(expr: Expr, separator: str = ",") -> list[Expr]:
    cuts = [n for n, item in enumerate(expr) if item == separator]
    return [expr[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(expr)], strict=True) if expr]


def joined(parts: Iterable[Expr], separator: str = ",") -> Expr:
    return tuple(item for part in parts for item in (separator, *part))[1:]


def clauses(expr: Expr, *keywords: str) -> dict[str, Expr]:
    """Cuts before each keyword. What comes before the first is under the key ''."""
    found: dict[str, Expr] = {}
    key, start = "", 0
    for n, item in enumerate(expr):
        if isinstance(item, str) and item in keywords:
            found[key] = expr[start:n]
            key, start = item, n + (2 if expr[n + 1 : n + 2] == ("BY",) else 1)
    return found | {key: expr[start:]}


def bare(expr: Expr) -> Expr:
    """Without the brackets around all of it."""
    while len(expr) == 1 and isinstance(expr[0], Group) and expr[0].kind == "(":
        expr = expr[0].items
    return expr


def enclosed(expr: Expr) -> Item:
    expr = bare(expr)
    return expr[0] if len(expr) == 1 and not isinstance(expr[0], str) else Group(expr)


def as_column(expr: Expr) -> Column | None:
    only = enclosed(expr)
    return only if isinstance(only, Column) else None


def conjuncts(expr: Expr) -> list[Expr]:
    """The terms of an AND. A term that all arms of an OR have is given too."""
    expr = bare(expr)
    if "AND" in expr:
        return [term for part in split(expr, "AND") for term in conjuncts(part)]
    if "OR" not in expr:
        return [expr] if expr else []
    first, *others = map(conjuncts, split(expr, "OR"))
    return [*(term for term in first if all(term in arm for arm in others)), expr]


def comparison(expr: Expr) -> tuple[Expr, str, Expr] | None:
    expr = bare(expr)
    for n, item in enumerate(expr):
        if isinstance(item, str) and item in _COMPARISONS and expr[n + 1] not in ("ANY", "ALL"):
            return (expr[:n], item, expr[n + 1 :]) if expr[0] != "ROW" else None
    return None


def walk(*exprs: Expr) -> Iterator[Item]:
    """Yields every item at any depth, but does not enter subqueries."""
    for item in (item for expr in exprs for item in expr):
        yield item
        if isinstance(item, Group):
            yield from walk(item.items)


def calls(kind: str, *exprs: Expr) -> list[Group]:
    return unique(item for item in walk(*exprs) if isinstance(item, Group) and item.kind == kind)


def has_subquery(*exprs: Expr) -> bool:
    return any(isinstance(item, Subquery) for item in walk(*exprs))


def is_simple(expr: Expr) -> bool:
    """Whether one row is all that it takes to evaluate it."""
    return not (has_subquery(expr) or calls(AGGREGATE, expr) or calls(WINDOW, expr))


def rewritten(expr: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Applies the rule to the expression, and then to each group in what that gives."""
    return tuple(
        Group(rewritten(item.items, rule), item.kind) if isinstance(item, Group) else item
        for item in rule(expr)
    )


def replaced(expr: Expr, replacements: Sequence[tuple[Expr, Column]]) -> Expr:
    """Puts columns in the place of whole subexpressions, the outermost and longest first."""
    longest_first = sorted(replacements, key=lambda pair: -len(pair[0]))

    def rule(items: Expr) -> Expr:
        for old, new in longest_first:
            for n in reversed(range(len(items))):
                if items[n : n + len(old)] == old and _is_whole(items, n, n + len(old)):
                    items = (*items[:n], new, *items[n + len(old) :])
        return items

    return rewritten(expr, rule)


def _is_whole(items: Expr, start: int, end: int) -> bool:
    """False for the `- a` in `b - a`, or the `(a)::numeric` in `(a)::numeric(5,2)`."""
    first, after = items[start], items[end] if end < len(items) else None
    if end - start == 1 and not isinstance(first, str):
        return True
    if start and (
        items[start - 1] in (".", "::") or (isinstance(first, str) and _OPERATOR.fullmatch(first))
    ):
        return False
    return not (after in (".", "::") or is_name(after) or isinstance(after, Group))


def unique(things: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(things))
