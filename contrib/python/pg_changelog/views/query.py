"""A query's structure, and which of its columns matter."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pg_changelog.views.nodes import Node
from pg_changelog.views.syntax import Column, Expr, Subquery, unique, walk
from pg_changelog.views.target import Table


class Values(NamedTuple):
    rows: Expr


class SetOperation(NamedTuple):
    word: str
    """UNION, INTERSECT or EXCEPT."""
    keeps_duplicates: bool
    left: "Query"
    right: "Query"


@dataclass(eq=False)
class Range:
    """One mention of a table or a subquery in FROM."""

    body: "Table | Values | SetOperation | Query | Node"
    columns: dict[int, Column]
    """By their places in the body."""


@dataclass(eq=False)
class Joined:
    kind: str
    """INNER, LEFT or FULL."""
    left: "Range | Joined"
    right: "Range | Joined"
    on: list[Expr]


class Sort(NamedTuple):
    value: Expr
    direction: str


class Limit(NamedTuple):
    rows: str
    offset: str
    with_ties: bool

    def __str__(self) -> str:
        ending = "WITH TIES" if self.with_ties else "ONLY"
        return f"OFFSET ({self.offset}) FETCH FIRST ({self.rows}) ROWS {ending}"

    def from_the_start(self) -> "Limit":
        return self._replace(rows=f"({self.rows})::int8 + ({self.offset})", offset="0")


@dataclass(eq=False)
class Query:
    outputs: dict[int, Expr]
    sources: list[Range | Joined]
    where: list[Expr] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    group: list[Expr] | None = None
    """Empty for aggregates without GROUP BY."""
    having: list[Expr] = field(default_factory=list)
    is_distinct: bool = False
    distinct_on: list[Expr] = field(default_factory=list)
    order: list[Sort] = field(default_factory=list)
    limit: Limit | None = None

    @property
    def results(self) -> list[Expr]:
        """What is evaluated for each row of the result."""
        return [*self.outputs.values(), *(sort.value for sort in self.order), *self.distinct_on]

    @property
    def expressions(self) -> list[Expr]:
        on = [term for each in parts(self.sources) if isinstance(each, Joined) for term in each.on]
        return [*self.results, *self.where, *on, *(self.group or ()), *self.having]


def planned(node: Node) -> Range:
    return Range(node, dict(enumerate(node.columns)))


def parts(sources: Iterable[Range | Joined]) -> Iterator[Range | Joined]:
    for each in sources:
        yield each
        if isinstance(each, Joined):
            yield from parts((each.left, each.right))


def ranges(sources: Iterable[Range | Joined]) -> list[Range]:
    return [each for each in parts(sources) if isinstance(each, Range)]


def columns_of(sources: Iterable[Range | Joined]) -> list[Column]:
    return [column for each in ranges(sources) for column in each.columns.values()]


def flatten(sources: Iterable[Range | Joined]) -> tuple[list[Range | Joined], list[Expr]]:
    """Takes inner joins apart. Returns the ranges and outer joins, and the conditions."""
    leaves: list[Range | Joined] = []
    conditions: list[Expr] = []
    for each in sources:
        if isinstance(each, Joined) and each.kind == "INNER":
            more, on = flatten((each.left, each.right))
            leaves += more
            conditions += [*on, *each.on]
        else:
            leaves.append(each)
    return leaves, conditions


def _queries_in(each: Range) -> list[Query]:
    if isinstance(each.body, SetOperation):
        return [each.body.left, each.body.right]
    return [each.body] if isinstance(each.body, Query) else []


def reads(*exprs: Expr) -> list[Column]:
    """The columns that expressions need from around them, for their subqueries too."""
    found: list[Column] = []
    for item in walk(*exprs):
        if isinstance(item, Column):
            found.append(item)
        elif isinstance(item, Subquery):
            found += correlation(item.query)
    return unique(found)


def correlation(query: Query) -> list[Column]:
    """The columns that a query takes from the queries around it."""
    nested = (
        c for each in ranges(query.sources) for q in _queries_in(each) for c in correlation(q)
    )
    own = set(columns_of(query.sources))
    return unique(c for c in (*reads(*query.expressions), *nested) if c not in own)


class Pruner:
    """Removes the columns that the result does not depend on, such as those of EXISTS (SELECT *).

    A change to one of them then costs nothing.
    """

    def __init__(self) -> None:
        self._outputs: dict[Query, set[int]] = {}
        self._origins: dict[Column, tuple[Range, int]] = {}
        self._used: set[Column] = set()

    def prune(self, top: Query) -> None:
        self._use(top, top.outputs)
        for query, kept in self._outputs.items():
            query.outputs = {n: expr for n, expr in query.outputs.items() if n in kept}
            for each in ranges(query.sources):
                each.columns = {n: c for n, c in each.columns.items() if c in self._used}

    def _use(self, query: Query, outputs: Collection[int]) -> None:
        if query not in self._outputs:
            self._outputs[query] = set()
            for each in ranges(query.sources):
                self._meet(each)
            self._read(query.expressions[len(query.outputs) :])
        new = set(query.outputs if query.is_distinct else outputs) - self._outputs[query]
        self._outputs[query] |= new
        self._read([query.outputs[n] for n in new])

    def _meet(self, each: Range) -> None:
        self._origins |= {column: (each, n) for n, column in each.columns.items()}
        for query in _queries_in(each):
            self._use(query, ())
        body = each.body
        if isinstance(body, Values) or (
            isinstance(body, SetOperation) and (body.word, body.keeps_duplicates) != ("UNION", True)
        ):
            self._read([tuple(each.columns.values())])

    def _read(self, exprs: list[Expr]) -> None:
        for item in walk(*exprs):
            if isinstance(item, Subquery):
                self._use(item.query, item.query.outputs)
            elif isinstance(item, Column) and item not in self._used:
                self._used.add(item)
                each, place = self._origins[item]
                for query in _queries_in(each):
                    self._use(query, [place])
