"""The nodes of a plan that store nothing: tables, joins and unions.

Each node is a bag of rows. It has SQL for its present rows, and for its changes in a batch. A
change is a row with a weight `w`, which says how many of it came, or went if it is negative.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pg_changelog.views import sources
from pg_changelog.views.graph import Graph, Step, listed, where
from pg_changelog.views.kinds import MOST_KEY_COLUMNS
from pg_changelog.views.syntax import Column, Expr, as_column, text_of
from pg_changelog.views.target import Table


class Delta(NamedTuple):
    name: str
    """A step that needs it is skipped unless it has rows."""
    relation: str


class Lookup(NamedTuple):
    """The columns by which a step finds rows: by equal values, or else by a range of one."""

    columns: tuple[Column, ...]
    is_range: bool = False


class Node:
    def __init__(self, graph: Graph, like: str, columns: Iterable[Column], relation: str) -> None:
        self.graph = graph
        self.name = graph.name(like)
        self.columns = list(columns)
        self.relation = relation
        self._is_read = False
        graph.nodes.append(self)

    def delta(self) -> Delta:
        self._is_read = True
        return Delta(self._scratch, self._scratch)

    @property
    def _scratch(self) -> str:
        return f"pg_temp.view_{self.graph.view}_{self.name}_changes"

    def steps(self) -> list[Step]:
        if not self._is_read:
            return []
        layout = f"SELECT {listed(self.columns, ['0::int8 AS w'])} FROM {self.relation} AS x"
        return [Step("scratch", layout, fills=self._scratch), *self._delta_steps()]

    def _delta_steps(self) -> list[Step]:
        return []

    def _gather(self, query: str, needs: Iterable[Delta], by_index: bool = False) -> Step:
        names = sorted({each.name for each in needs})
        return Step("delta", f"INSERT INTO {self._scratch} {query}", names, self._scratch, by_index)

    def can_look_up(self, lookup: Lookup) -> bool:
        return False

    def prepare_for(self, lookup: Lookup) -> None:
        """Sees to the indexes of a lookup that it can do."""


class Constant(Node):
    def __init__(self, graph: Graph, columns: Sequence[Column], rows: str) -> None:
        names = f" ({listed(columns)})" if columns else ""
        super().__init__(graph, "constant", columns, f"(SELECT * FROM ({rows}) AS x{names})")

    def can_look_up(self, lookup: Lookup) -> bool:
        return True


class Source(Node):
    """One mention of a table. Each statement begins with a definition of it and of its changes."""

    def __init__(self, graph: Graph, table: Table, columns: Mapping[int, Column]) -> None:
        super().__init__(graph, table.name.rpartition(".")[2], columns.values(), "")
        self.relation = self.name
        names = {table.numbers[place]: column.name for place, column in columns.items()}
        self._id, ids = sources.add_input(graph.target, graph.view, self.name, table, names)
        self._ids = dict(zip(self.columns, ids, strict=True))

    def delta(self) -> Delta:
        return Delta(self.name, f"{self.name}_changes")

    def can_look_up(self, lookup: Lookup) -> bool:
        return not lookup.is_range or self.graph.kinds(self, lookup.columns)[0].is_short

    def prepare_for(self, lookup: Lookup) -> None:
        for method, columns in indexes(self, lookup):
            ids = [self._ids[column] for column in columns]
            sources.add_lookup(self.graph.target, self.graph.view, self._id, method, ids)


def indexes(node: Node, lookup: Lookup) -> list[tuple[str, tuple[Column, ...]]]:
    """The method and columns of each index that a lookup wants."""
    if lookup.is_range:
        return [("btree", lookup.columns)]
    kinds = dict(zip(lookup.columns, node.graph.kinds(node, lookup.columns), strict=True))
    short = tuple(column for column, kind in kinds.items() if kind.is_short)[:MOST_KEY_COLUMNS]
    long: list[tuple[str, tuple[Column, ...]]] = [
        (k.method, (c,)) for c, k in kinds.items() if k.method and not k.is_short
    ]
    return [("btree", short), *long] if short else long


class _Passing(Node):
    """A node whose lookups are those of its inputs."""

    _inputs: Sequence[Node]
    _origins: Mapping[Column, Column | None]

    def _split(self, lookup: Lookup) -> list[tuple[Node, Lookup]]:
        origins = [self._origins[column] for column in lookup.columns]
        parts = ((n, tuple(c for c in origins if c and c in n.columns)) for n in self._inputs)
        return [(node, lookup._replace(columns=own)) for node, own in parts if own]

    def can_look_up(self, lookup: Lookup) -> bool:
        return all(self._origins[column] for column in lookup.columns) and all(
            node.can_look_up(part) for node, part in self._split(lookup)
        )

    def prepare_for(self, lookup: Lookup) -> None:
        for node, part in self._split(lookup):
            node.prepare_for(part)


def assignments(outputs: Mapping[Column, Expr]) -> list[str]:
    return [
        column.name if expr == (column,) else f"{text_of(expr)} AS {column.name}"
        for column, expr in outputs.items()
    ]


def kept(columns: Iterable[Column]) -> dict[Column, Expr]:
    return {column: (column,) for column in columns}


class Join(_Passing):
    """An inner join, a filter and a projection.

    Only the new rows of each input can be read, and old = new - delta. So the change of A × B is
    dA × B + A × dB - dA × dB, with one such term for each subset of the inputs. Those terms are
    plain joins, which the server plans well, and a batch runs only those whose inputs have all
    changed.
    """

    MOST_INPUTS = 5

    def __init__(
        self, inputs: Sequence[Node], conditions: Sequence[Expr], outputs: Mapping[Column, Expr]
    ) -> None:
        self._inputs, self._conditions, self._outputs = inputs, conditions, outputs
        self._origins = {column: as_column(expr) for column, expr in outputs.items()}
        like = "join" if len(inputs) > 1 else "filter"
        super().__init__(inputs[0].graph, like, outputs, f"({self._select({})})")

    def _select(self, deltas: Mapping[int, Delta]) -> str:
        tables = ", ".join(
            f"{deltas[n].relation if n in deltas else each.relation} AS i{n}"
            for n, each in enumerate(self._inputs)
        )
        sign = "" if len(deltas) % 2 else "-"
        weight = [sign + " * ".join(f"i{n}.w" for n in deltas) + " AS w"] if deltas else []
        selected = listed(assignments(self._outputs), weight)
        return f"SELECT {selected} FROM {tables}{where(self._conditions)}"

    def delta(self) -> Delta:
        if self._conditions or len(self._inputs) > 1:
            return super().delta()
        only = self._inputs[0].delta()
        return Delta(only.name, f"({self._select({0: only})})")

    def _delta_steps(self) -> list[Step]:
        deltas = list(enumerate(each.delta() for each in self._inputs))
        sizes = range(1, len(deltas) + 1)
        subsets = (dict(each) for size in sizes for each in itertools.combinations(deltas, size))
        return [self._gather(self._select(each), each.values()) for each in subsets]


class Branch(NamedTuple):
    node: Node
    selected: Sequence[Column | str]
    absent: Node | None = None
    """Its columns can be selected too, and are NULL."""

    def select(self, is_delta: bool) -> str:
        relation = self.node.delta().relation if is_delta else self.node.relation
        # A cast would not do, since a domain may refuse NULL.
        nulls = f" LEFT JOIN {self.absent.relation} AS y ON false" if self.absent else ""
        return f"SELECT {listed(self.selected, ['w'] * is_delta)} FROM {relation} AS x{nulls}"


class Union(Node):
    def __init__(self, columns: Sequence[Column], branches: Sequence[Branch]) -> None:
        self._branches = branches
        rows = " UNION ALL ".join(branch.select(False) for branch in branches)
        names = f" ({listed(columns)})" if columns else ""
        relation = f"(SELECT * FROM ({rows}) AS x{names})"
        super().__init__(branches[0].node.graph, "union", columns, relation)

    def _delta_steps(self) -> list[Step]:
        return [self._gather(each.select(True), [each.node.delta()]) for each in self._branches]


class OuterJoin(_Passing, Union):
    """Its changes are those of its matched and its unmatched rows. It is read as a join."""

    def __init__(
        self,
        columns: Sequence[Column],
        branches: Sequence[Branch],
        sides: Sequence[Node],
        on: Sequence[Expr],
    ) -> None:
        super().__init__(columns, branches)
        self._inputs, self._origins = sides, {column: column for column in columns}
        kind = "FULL" if len(branches) == 3 else "LEFT"
        self.relation = (
            f"(SELECT {listed(columns)} FROM {sides[0].relation} AS l "
            f"{kind} JOIN {sides[1].relation} AS r{where(on or ['true'], 'ON')})"
        )


class Repeat(Node):
    """Has each row of another node as often as a column there says."""

    def __init__(self, source: Node, columns: Sequence[Column], copies: Column) -> None:
        self._source, self._copies = source, copies
        rows = f"{source.relation} AS x, generate_series(1, {copies.name})"
        super().__init__(source.graph, "repeat", columns, f"(SELECT {listed(columns)} FROM {rows})")

    def delta(self) -> Delta:
        name, rows = self._source.delta()
        weight = f"w * {self._copies.name} AS w"
        return Delta(name, f"(SELECT {listed(self.columns, [weight])} FROM {rows} AS x)")


def project(node: Node, columns: Iterable[Column]) -> Node:
    wanted = kept(columns)
    return node if list(wanted) == node.columns else Join([node], [], wanted)
