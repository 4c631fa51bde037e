"""Reads the clauses of a query as PostgreSQL prints it, and resolves its names."""

from collections import ChainMap
from collections.abc import Collection
from typing import NamedTuple

from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.graph import Graph
from pg_changelog.views.query import (
    Joined,
    Limit,
    Pruner,
    Query,
    Range,
    SetOperation,
    Sort,
    Values,
    columns_of,
    reads,
)
from pg_changelog.views.syntax import (
    AGGREGATE,
    WINDOW,
    Expr,
    Group,
    Item,
    Subquery,
    bare,
    calls,
    clauses,
    conjuncts,
    enclosed,
    has_subquery,
    inside,
    is_name,
    name_of,
    split,
    text_of,
    tokenize,
)
from pg_changelog.views.target import Table

_SET_WORDS = ("UNION", "INTERSECT", "EXCEPT")
_DIRECTIONS = ("DESC", "NULLS", "USING")

Names = dict[str, Expr]


class _Scope(NamedTuple):
    ctes: ChainMap[str, Query]
    tables: ChainMap[str, Names]
    merged: ChainMap[str, Expr]
    """The columns of USING, which the server prints without a table if none has their values."""
    windows: Names

    def inner(self) -> "_Scope":
        return _Scope(self.ctes.new_child(), self.tables.new_child(), self.merged.new_child(), {})


def read(graph: Graph, view: int, aggregates: Collection[str]) -> Query:
    """Reads the view with this OID. `aggregates` names the aggregate functions that it calls."""
    query = _Reader(graph, aggregates).view(view, is_ordered=True)
    Pruner().prune(query)
    return query


def read_limit(tail: dict[str, Expr]) -> Limit | None:
    """Takes the clauses LIMIT, OFFSET and FETCH. The count is NULL if there is only an offset."""
    count = tail["FETCH"][1:-3] if "FETCH" in tail else tail.get("LIMIT", ("ALL",))
    if count == ("ALL",) and "OFFSET" not in tail:
        return None
    offset = text_of(tail.get("OFFSET", ("0",)))
    return Limit("NULL" if count == ("ALL",) else text_of(count), offset, "FETCH" in tail)


def _is_query(item: Item) -> bool:
    words = item.items if isinstance(item, Group) else ()
    return bool(words) and (
        words[0] in ("SELECT", "WITH", "VALUES") or any(word in words for word in _SET_WORDS)
    )


def _renamed(names: list[str], given: Expr) -> list[str]:
    """`given` is empty, or has the list of columns that follows an alias."""
    new = [name_of(each[0]) for each in split(inside(given[0]))] if given else []
    return [*new, *names[len(new) :]]


class _Reader:
    def __init__(self, graph: Graph, aggregates: Collection[str]) -> None:
        self._graph = graph
        self._aggregates = aggregates

    def view(self, oid: int, is_ordered: bool = False) -> Query:
        words = tokenize(self._graph.target.qualified_definition(oid))
        scope = _Scope(ChainMap(), ChainMap(), ChainMap(), {})
        return self._query(inside(words[2]), scope, is_ordered)

    def _query(self, words: Expr, outer: _Scope, is_ordered: bool = False) -> Query:
        scope = outer.inner()
        if words[0] == "WITH":
            words = self._with(words, scope)
        tail = clauses(words, "ORDER", "OFFSET", "LIMIT", "FETCH")
        query = self._body(tail[""], scope)
        counts = [tail.get(word, ()) for word in ("OFFSET", "LIMIT", "FETCH")]
        if any(reads(each) or has_subquery(each) for each in self._exprs(counts, scope)):
            raise NotDifferential("a LIMIT or OFFSET that is no constant")
        query.limit = read_limit(tail)
        query.order = [self._sort(each, query, scope) for each in split(tail.get("ORDER", ()))]
        aggregates = calls(AGGREGATE, *query.results, *query.having)
        if query.group is None and (aggregates or query.having):
            query.group = []
        own = set(columns_of(query.sources))
        if any(reads(call.items) and own.isdisjoint(reads(call.items)) for call in aggregates):
            raise NotDifferential("an aggregate of an outer query inside a subquery")
        if not (is_ordered or query.limit or query.distinct_on):
            query.order = []
        return query

    def _with(self, words: Expr, scope: _Scope) -> Expr:
        """Returns what follows the clause."""
        while words[0] in ("WITH", ","):
            middle = words.index("AS")
            end = next(n for n in range(middle, len(words)) if isinstance(words[n], Group))
            query = self._query(inside(words[end]), scope)
            query.names = _renamed(query.names, words[2:middle])
            scope.ctes[name_of(words[1])] = query
            words = words[end + 1 :]
        return words

    def _body(self, words: Expr, scope: _Scope) -> Query:
        if cuts := [n for n, word in enumerate(words) if word in _SET_WORDS]:
            keeps_duplicates = words[cuts[-1] + 1] == "ALL"
            sides = words[: cuts[-1]], words[cuts[-1] + 1 + keeps_duplicates :]
            left, right = (self._query(bare(side), scope) for side in sides)
            operation = SetOperation(str(words[cuts[-1]]), keeps_duplicates, left, right)
            return self._all_of(operation, left.names)
        if words[0] != "VALUES":
            return self._select(words, scope)
        rows = self._expr(words, scope)
        if reads(rows) or has_subquery(rows):
            raise NotDifferential("VALUES with a column or a subquery in it")
        width = len(split(inside(rows[1])))
        return self._all_of(Values(rows), [f"column{n + 1}" for n in range(width)])

    def _all_of(self, body: SetOperation | Values, names: list[str]) -> Query:
        columns = dict(enumerate(map(self._graph.column, names)))
        return Query({n: (c,) for n, c in columns.items()}, [Range(body, columns)], names=names)

    def _select(self, words: Expr, scope: _Scope) -> Query:
        part = clauses(words[1:], "FROM", "WHERE", "GROUP", "HAVING", "WINDOW")
        query = Query({}, [self._source(each, scope)[0] for each in split(part.get("FROM", ()))])
        for name, _, window in split(part.get("WINDOW", ())):
            scope.windows[name_of(name)] = self._window(window, scope)
        listed = part[""]
        if listed[:2] == ("DISTINCT", "ON"):
            query.distinct_on, listed = self._exprs(split(inside(listed[2])), scope), listed[3:]
        elif listed[:1] == ("DISTINCT",):
            query.is_distinct, listed = True, listed[1:]
        for n, output in enumerate(split(listed)):
            value = output[:-2] if "AS" in output else output
            query.outputs[n] = bare(self._expr(value, scope))
            is_named = "AS" in output or is_name(output[-1]) and "::" not in output
            query.names.append(name_of(output[-1]) if is_named else "?column?")
        query.where = conjuncts(self._expr(part.get("WHERE", ()), scope))
        query.having = conjuncts(self._expr(part.get("HAVING", ()), scope))
        if "GROUP" in part:
            keys = part["GROUP"][1:] if part["GROUP"][0] == "DISTINCT" else part["GROUP"]
            query.group = self._exprs(split(keys), scope)
        return query

    def _sort(self, words: Expr, query: Query, scope: _Scope) -> Sort:
        end = next((n for n, word in enumerate(words) if word in _DIRECTIONS), len(words))
        is_place = end == 1 and isinstance(words[0], str) and words[0].isdecimal()
        value = (
            query.outputs[int(str(words[0])) - 1] if is_place else self._expr(words[:end], scope)
        )
        return Sort(bare(value), text_of(words[end:]))

    def _source(self, words: Expr, scope: _Scope) -> tuple[Range | Joined, Names]:
        """Enters a part of FROM into the scope, and returns it with its columns by name."""
        is_only = words[0] == "ONLY"
        words = words[is_only:]
        size = 3 if words[1:2] == (".",) else 1
        alias = words[size:] or words[size - 1 : size]
        source: Range | Joined
        if isinstance(words[0], Group) and not _is_query(words[0]):
            source, merged = self._join(words[0].items, scope)
            names, values = list(merged), list(merged.values())
        else:
            body = self._relation(words[:size], is_only, scope)
            names = body.names
            source = Range(body, dict(enumerate(map(self._graph.column, names))))
            values = [(column,) for column in source.columns.values()]
        named = dict(zip(_renamed(names, alias[1:]), values, strict=True))
        if isinstance(alias[0], str):
            scope.tables[name_of(alias[0])] = named
        return source, dict(named)

    def _relation(self, words: Expr, is_only: bool, scope: _Scope) -> Table | Query:
        if isinstance(words[0], Group):
            return self._query(words[0].items, scope)
        if len(words) == 1 and name_of(words[0]) in scope.ctes:
            return scope.ctes[name_of(words[0])]
        table = self._graph.target.table(text_of(words), is_only)
        return self.view(table.oid) if table.is_view else table

    def _join(self, words: Expr, scope: _Scope) -> tuple[Joined, Names]:
        part = clauses(words, "JOIN", "ON", "USING", "AS")
        kind = str(part[""][-1]) if part[""][-1] in ("LEFT", "RIGHT", "FULL", "CROSS") else ""
        left, left_names = self._source(part[""][: -1 if kind else None], scope)
        right, right_names = self._source(part["JOIN"], scope)
        on = conjuncts(self._expr(part.get("ON", ()), scope))
        merged: Names = {}
        for name in _renamed([], part.get("USING", ())):
            first, second = enclosed(left_names.pop(name)), enclosed(right_names.pop(name))
            on.append((first, "=", second))
            first, second = (second, first) if kind == "RIGHT" else (first, second)
            # This has the type that both sides are converted to.
            scope.merged[name] = ("COALESCE", Group((first, ",", second)))
            merged[name] = scope.merged[name] if kind == "FULL" else (first,)
        if "AS" in part:
            scope.tables[name_of(part["AS"][0])] = merged
        names = merged | left_names | right_names
        if kind == "RIGHT":
            return Joined("LEFT", right, left, on), names
        return Joined(kind if kind in ("LEFT", "FULL") else "INNER", left, right, on), names

    def _window(self, window: Item, scope: _Scope) -> Expr:
        """Returns a window's words, with those of any other that it names."""
        words = window.items if isinstance(window, Group) else (window,)
        if words and is_name(words[0]):
            return scope.windows[name_of(words[0])] + words[1:]
        return words

    def _exprs(self, many: list[Expr], scope: _Scope) -> list[Expr]:
        return [bare(self._expr(words, scope)) for words in many]

    def _expr(self, words: Expr, scope: _Scope) -> Expr:
        items: list[Item] = []
        n = 0
        while n < len(words):
            size, item = self._item(words, n, scope)
            items.append(item)
            n += size
        return tuple(items)

    def _item(self, words: Expr, n: int, scope: _Scope) -> tuple[int, Item]:
        """Returns the item that begins with a word, and how many words it has."""
        word, before, rest = words[n], words[n - 1] if n else None, words[n + 1 :]
        if isinstance(word, Group):
            if _is_query(word):
                return 1, self._subquery(word.items, before, scope)
            field = word.items[:1] if before == "EXTRACT" else ()
            return 1, Group(field + self._expr(word.items[len(field) :], scope), word.kind)
        if not is_name(word) or is_name(before) or before in (".", "::", "COLLATE"):
            return 1, word
        size = 3 if rest[:1] == (".",) else 1
        after = words[n + size] if n + size < len(words) else None
        if isinstance(after, Group) and after.kind == "(":
            return self._call(words[n:], size, scope)
        known = scope.tables.get(name_of(word), {}) if size == 3 else scope.merged
        value = known.get(name_of(words[n + size - 1])) if after != "=>" else None
        return (size, enclosed(value)) if value else (1, word)

    def _call(self, words: Expr, name_size: int, scope: _Scope) -> tuple[int, Item]:
        end = name_size + 1
        end += 2 if words[end : end + 1] == ("WITHIN GROUP",) else 0
        end += 2 if words[end : end + 1] == ("FILTER",) else 0
        is_window = words[end : end + 1] == ("OVER",)
        if not is_window and name_of(words[name_size - 1]) not in self._aggregates:
            return 1, words[0]
        call = words[:name_size] + self._expr(words[name_size:end], scope)
        if not is_window:
            return end, Group(call, AGGREGATE)
        window = Group(self._expr(self._window(words[end + 1], scope), scope))
        return end + 2, Group((*call, "OVER", window), WINDOW)

    def _subquery(self, words: Expr, before: Item | None, scope: _Scope) -> Subquery:
        query = self._query(words, scope, is_ordered=before == "ARRAY")
        if before == "EXISTS" and query.limit == Limit("1", "0", False):
            query.limit, query.order, query.distinct_on = None, [], []
        if before in ("EXISTS", "IN", "ANY", "ALL") and not query.limit:
            query.is_distinct = False
        if before == "EXISTS" and not query.is_distinct:
            query.outputs = {}
        return Subquery(words, query)
