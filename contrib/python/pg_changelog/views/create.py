"""Creates and drops stream tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg2

from pg_changelog._command import CommandError
from pg_changelog.views import registry, sources
from pg_changelog.views.checks import Tree, require_no_moment
from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.graph import Graph, Step, listed
from pg_changelog.views.planner import Planner
from pg_changelog.views.reader import read
from pg_changelog.views.stored import order_by, store
from pg_changelog.views.syntax import unique
from pg_changelog.views.target import Table, Target


class _Result(NamedTuple):
    """Where a plan leaves the query's rows."""

    table: str
    columns: list[str]
    order: str
    steps: list[Step]


def create(target: Target, typed: str, query: str, mode: str) -> list[str]:
    """Returns notes on work that does not follow the size of a change."""
    registry.take_over(target)
    name = registry.name_in_sql(target, typed)
    registry.install(target)
    target.rows("SELECT changelog.view_check_query(%s)", query)
    # This raises the server's own error for a name that is taken, before any long work.
    with target.trial():
        target.rows(f"CREATE VIEW {name} AS {query}")
    graph = Graph(target, sources.new_id(target))
    target.rows(f"CREATE VIEW changelog.view_{graph.view}_query AS {query}")
    definition = target.table(f"changelog.view_{graph.view}_query")
    tree = Tree(target, definition.oid)
    tree.require_repeatable()
    require_no_moment(query, target.definition(definition.oid))
    target.rows(
        """INSERT INTO changelog.views (id, name, mode, query, query_path, settings)
        VALUES (%s, %s, %s, %s, current_setting('search_path'), %s)""",
        *(graph.view, name, mode, query, registry.present_settings(target)),
    )
    schema = target.value("SELECT current_schema()")
    registry.use_settings(target, graph.view)
    result = _full(graph, definition) if mode == "full" else _differential(graph, definition, tree)
    for number, step in enumerate(result.steps):
        sql = "INSERT INTO changelog.view_steps VALUES (%s, %s, %s, %s, %s, %s, %s)"
        target.rows(sql, graph.view, number, step.phase, step.sql, list(step.needs), *step[3:])
    with _planning():
        _rehearse(graph, result.steps)
    _show(graph, name, schema, definition, result)
    _fill(target, graph.view)
    return unique(graph.notes)


@contextmanager
def _planning() -> Iterator[None]:
    """The query itself is valid, so an error in SQL that is made from it is a limit of the plan."""
    try:
        yield
    except (psycopg2.ProgrammingError, psycopg2.NotSupportedError) as error:
        raise NotDifferential(
            f"a part that cannot be stored: {error.diag.message_primary}"
        ) from None
    except RecursionError:
        raise NotDifferential("too many levels of brackets or subqueries") from None


def _differential(graph: Graph, definition: Table, tree: Tree) -> _Result:
    tree.require_differential()
    with _planning():
        query = read(graph, definition.oid, tree.aggregates)
        node, columns = Planner(graph).results(query)
        table, width = store(node, columns), len(query.outputs)
        order = zip(columns[width:], (sort.direction for sort in query.order), strict=False)
        names = [column.name for column in columns[:width]]
        return _Result(table.relation, names, order_by(order, "stored"), graph.steps())


def _full(graph: Graph, definition: Table) -> _Result:
    target, table = graph.target, f"changelog.view_{graph.view}_rows"
    read_columns = target.rows(
        """SELECT relation::regclass, array_remove(array_agg(number), 0)
        FROM changelog.view_reads(%s::oid) JOIN pg_class ON oid = relation
        WHERE relkind NOT IN ('v', 'c') GROUP BY 1""",
        definition.oid,
    )
    for name, numbers in read_columns:
        aliases = {number: graph.name("column") for number in numbers}
        sources.add_input(target, graph.view, graph.name("table"), target.table(name), aliases)
    columns = [graph.name(name) for name in definition.names]
    rows = f"SELECT * FROM {definition.name}"
    names = f"({listed(columns)})" if columns else ""
    target.rows(
        f"""CREATE TABLE {table} {names} AS {rows} WITH NO DATA;
        ALTER TABLE {table} REPLICA IDENTITY FULL"""
    )
    steps = [f"DELETE FROM {table}", f"INSERT INTO {table} {rows}"]
    return _Result(table, columns, "", [Step("full", sql) for sql in steps])


def _rehearse(graph: Graph, steps: list[Step]) -> None:
    """Has the server plan each delta step now, so that none is first tried within apply."""
    with graph.target.trial():
        graph.target.rows(
            "SELECT changelog.view_make_changes(); SELECT changelog.view_make_scratch(%s)",
            graph.view,
        )
        for step in steps:
            if step.phase == "delta":
                graph.target.rows(f"EXPLAIN {graph.with_inputs(step.sql, with_changes=True)}")


def _show(graph: Graph, name: str, schema: str, definition: Table, result: _Result) -> None:
    """Creates the view that people read. It has the query's columns and types, and no others."""
    target = graph.target
    with target.trial():
        probe = listed(f"{column} AS c{n}" for n, column in enumerate(result.columns))
        target.rows(f"CREATE TEMP VIEW view_probe AS SELECT {probe} FROM {result.table}")
        held = target.value("SELECT changelog.view_types('pg_temp.view_probe')")
    wanted = target.value("SELECT changelog.view_types(%s::oid)", definition.oid)
    outputs = (
        f"{column if own == spelled else f'{column}::{spelled}'} AS {target.quoted(title)}"
        for column, own, spelled, title in zip(
            result.columns, held, wanted, definition.names, strict=True
        )
    )
    if len(target.value("SELECT parse_ident(%s)", name)) == 1:
        name = f"{target.quoted(schema)}.{name}"
    rows = f"SELECT {listed(outputs)} FROM {result.table} AS stored{result.order}"
    target.rows(f"CREATE VIEW {name} AS {rows}")
    target.rows(
        """UPDATE changelog.views SET relation = %s::regclass, name = %s::regclass, notes = %s,
            definition = pg_get_viewdef(changelog.view_query(id)) WHERE id = %s""",
        *(name, name, unique(graph.notes), graph.view),
    )


def _fill(target: Target, view: int) -> None:
    """The triggers come first, and keep other writers out until the commit."""
    registry.announce(target)
    sql = "SELECT changelog.view_obstacle(v) FROM changelog.views AS v WHERE id = %s"
    if obstacle := target.value(sql, view):
        raise CommandError(f"the stream table would be broken: {obstacle}")
    target.rows(
        """SET LOCAL row_security = off; SET LOCAL work_mem = '64MB';
        SELECT changelog.view_recompute(%s, true);
        UPDATE changelog.views SET is_stale = false WHERE id = %s""",
        *(view, view),
    )


def drop(target: Target, typed: str) -> None:
    registry.take_over(target)
    view = registry.find(target, typed)
    reader = target.value(
        """SELECT v.name FROM changelog.views AS v JOIN changelog.view_inputs ON view = v.id
        JOIN changelog.view_sources AS s ON s.id = source WHERE upstream = %s""",
        view.id,
    )
    if reader:
        raise CommandError(f"the stream table {reader} reads {view.name}", "drop that one first")
    target.rows(f"DROP VIEW IF EXISTS changelog.view_{view.id}_query")
    if view.relation:
        target.rows(f"DROP VIEW {view.relation}")
    for table in ("view_inputs", "view_lookups", "view_steps"):
        target.rows(f"DELETE FROM changelog.{table} WHERE view = %s", view.id)
    target.rows("DELETE FROM changelog.views WHERE id = %s", view.id)
    registry.drop_tables(target, f"^view_{view.id}_")
    sources.forget_unread(target)
    registry.announce(target)
