"""A plan while it is being built: its nodes in order, and what they share."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pg_changelog.views.kinds import Kind, Kinds
from pg_changelog.views.syntax import Column, Expr, text_of
from pg_changelog.views.target import Target

if TYPE_CHECKING:
    from pg_changelog.views.nodes import Node


class Step(NamedTuple):
    """A row of changelog.view_steps."""

    phase: str
    sql: str
    needs: Sequence[str] = ()
    fills: str | None = None
    by_index: bool = False


class Graph:
    def __init__(self, target: Target, view: int) -> None:
        self.target = target
        self.view = view
        self.nodes: list[Node] = []
        """Each comes after those that it reads."""
        self.notes: list[str] = []
        """Where the work for a change is more than its size suggests."""
        self._numbers = itertools.count(1)
        self._describer = Kinds(target)
        self._kinds: dict[Column, Kind] = {}

    def name(self, like: str) -> str:
        """A new name that needs no quotes."""
        stem = "_".join(re.findall(r"[a-z][a-z0-9]*", like.lower()))[:24] or "x"
        return f"{stem}_{next(self._numbers)}"

    def column(self, like: str) -> Column:
        return Column(self.name(like))

    def with_inputs(self, query: str, with_changes: bool = False) -> str:
        sql = "SELECT changelog.view_statement(changelog.view_inputs_clause(%s, %s), %s)"
        return str(self.target.value(sql, self.view, with_changes, query))

    def kind_of(self, node: "Node", expr: Expr) -> Kind:
        query = f"SELECT {text_of(expr)} FROM {node.relation} AS x"
        return self._describer.of(self.with_inputs(query))[0]

    def kinds(self, node: "Node", columns: Iterable[Column]) -> list[Kind]:
        columns = list(columns)
        if any(column not in self._kinds for column in columns):
            query = f"SELECT {listed(node.columns)} FROM {node.relation} AS x"
            found = self._describer.of(self.with_inputs(query))
            self._kinds |= zip(node.columns, found, strict=True)
        return [self._kinds[column] for column in columns]

    def steps(self) -> list[Step]:
        """A node makes its changes known only if a later one has asked for them."""
        last_first = [node.steps() for node in reversed(self.nodes)]
        return [step for steps in reversed(last_first) for step in steps]


def listed(*parts: Iterable[Column | str], table: str = "") -> str:
    """A list of SQL. `table` qualifies the columns in it."""
    prefix = f"{table}." if table else ""
    return ", ".join(
        prefix + each.name if isinstance(each, Column) else each for part in parts for each in part
    )


def where(conditions: Iterable[Expr | str], word: str = "WHERE") -> str:
    texts = [each if isinstance(each, str) else text_of(each) for each in conditions]
    return f" {word} " + " AND ".join(f"({text})" for text in texts) if texts else ""
