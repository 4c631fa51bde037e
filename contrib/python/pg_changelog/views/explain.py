"""Describes a stream table: what it reads, its indexes and its SQL."""

from collections.abc import Iterator

from pg_changelog.views.registry import View
from pg_changelog.views.target import Target

_PHASES = {
    "delta": "For each batch, in this order. A step runs only if all that it needs has changes",
    "full": "To compute it afresh",
}


def explain(target: Target, view: View) -> Iterator[str]:
    yield f"{view.name}: {view.mode}, " + (f"broken: {view.cause}" if view.cause else "fresh")
    yield from (f"Note: {note}" for note in view.notes)
    yield from _section("Query", view.query.strip().splitlines())
    yield from _section("Columns read", _columns(target, view))
    yield from _section("Indexes", _indexes(target, view))
    inputs = target.value("SELECT changelog.view_inputs_clause(%s, true)", view.id)
    if view.mode == "differential" and inputs:
        yield from _section("Each statement begins with", [f"WITH {inputs}"])
    for phase, title in _PHASES.items():
        steps = target.rows(
            """SELECT needs, sql FROM changelog.view_steps WHERE view = %s AND phase = %s
            ORDER BY number""",
            *(view.id, phase),
        )
        lines = [
            [f"-- needs {', '.join(needs)}"] * bool(needs) + [f"{sql};"] for needs, sql in steps
        ]
        yield from _section(title, [line for each in lines for line in each])


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", f"{title}:", *(f"  {line}" for line in lines)] if lines else []


def _columns(target: Target, view: View) -> list[str]:
    rows = target.rows(
        """SELECT coalesce(u.name, s.name), string_agg(DISTINCT quote_ident(c.name), ', ')
            FILTER (WHERE c.name IS NOT NULL)
        FROM changelog.view_inputs AS i JOIN changelog.view_sources AS s ON s.id = i.source
        LEFT JOIN changelog.views AS u ON u.id = upstream
        LEFT JOIN changelog.view_columns AS c ON c.id = ANY (columns)
        WHERE view = %s GROUP BY 1 ORDER BY 1""",
        view.id,
    )
    return [f"{table}: {columns or 'only which rows there are'}" for table, columns in rows]


def _indexes(target: Target, view: View) -> list[str]:
    """Those that were made for its lookups, and those of its own tables."""
    rows = target.rows(
        """SELECT pg_get_indexdef(index) FROM changelog.view_lookups AS l
        JOIN changelog.view_sources AS s ON s.id = l.source,
        changelog.view_indexes(members, s.id) AS index JOIN pg_index ON indexrelid = index
        WHERE view = %s AND EXISTS (
            SELECT FROM changelog.view_columns AS c JOIN pg_attribute ON attname = c.name
            WHERE c.id = ANY (columns) AND attrelid = indrelid AND attnum = indkey[0])
        UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'changelog' AND tablename ~ %s
        ORDER BY 1""",
        *(view.id, f"^view_{view.id}_"),
    )
    return [definition for (definition,) in rows]
