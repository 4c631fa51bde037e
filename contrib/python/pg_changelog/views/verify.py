"""Compares a stream table with its query, run afresh."""

from typing import NamedTuple

from pg_changelog._command import CommandError
from pg_changelog.views import registry
from pg_changelog.views.checks import Tree
from pg_changelog.views.graph import listed, where
from pg_changelog.views.reader import read_limit
from pg_changelog.views.syntax import clauses, text_of, tokenize
from pg_changelog.views.target import Table, Target

# The order in which floats are added decides their last digits.
_TOLERANCES = {"double precision": "1e-9", "real": "1e-4"}
_EXAMPLES = 5


class Outcome(NamedTuple):
    rows: int
    extra: int
    missing: int
    examples: list[tuple[str, int]]
    """Rows, each with how many more of it the stream table has than the query."""
    allowance: str = ""
    """Why the differences are none that the query decides."""


def verify(target: Target, view: registry.View) -> Outcome:
    """Each comparison is one statement, so it sees both sides after the same batch."""
    if view.cause or not view.relation:
        raise CommandError(f"the stream table {view.name} is broken: {view.cause}")
    stored = target.table(view.relation)
    registry.use_settings(target, view.id)
    stored = target.table(target.value("SELECT %s::oid::regclass", stored.oid))
    query = target.table(f"changelog.view_{view.id}_query")
    outcome = _compare(target, stored.name, query.name)
    if not outcome.examples or outcome.extra != outcome.missing:
        return outcome
    if _differs_in_ties(target, stored, query):
        return outcome._replace(allowance="rows that tie at its LIMIT")
    if Tree(target, query.oid).has_float_aggregate and _differs_in_rounding(target, stored, query):
        return outcome._replace(allowance="the rounding of floats")
    return outcome


def _compare(target: Target, stored: str, query: str) -> Outcome:
    [(rows, extra, missing, texts, amounts)] = target.rows(
        f"""WITH counted AS (
            SELECT image, sum(held) AS held, sum(2 * held - 1) AS excess FROM (
                SELECT ROW(t.*)::text COLLATE "C", 1 FROM {stored} AS t
                UNION ALL SELECT ROW(t.*)::text COLLATE "C", 0 FROM {query} AS t) AS x (image, held)
            GROUP BY 1),
        shown AS (SELECT * FROM counted WHERE excess <> 0 ORDER BY image LIMIT {_EXAMPLES})
        SELECT sum(held), sum(greatest(excess, 0)), sum(greatest(-excess, 0)),
            ARRAY(SELECT image FROM shown), ARRAY(SELECT excess FROM shown) FROM counted"""
    )
    examples = list(zip(texts, amounts, strict=True))
    return Outcome(int(rows or 0), int(extra or 0), int(missing or 0), examples)


def _differs_in_ties(target: Target, stored: Table, query: Table) -> bool:
    part = clauses(tokenize(target.definition(query.oid)), "OFFSET", "LIMIT", "FETCH")
    if not (limit := read_limit(part)):
        return False
    tied = limit.from_the_start()._replace(with_ties=True) if "ORDER" in part[""] else ""
    return not _compare(target, stored.name, f"({text_of(part[''])} {tied})").extra


def _differs_in_rounding(target: Target, stored: Table, query: Table) -> bool:
    types = target.value("SELECT changelog.view_types(%s::oid)", stored.oid)
    names = [f"c{n}" for n in range(len(types))]
    floats = {n: _TOLERANCES[t] for n, t in zip(names, types, strict=True) if t in _TOLERANCES}
    others = f"ROW({listed(name for name in names if name not in floats)})::text"
    sides = [
        f"""(SELECT *, {others} AS others,
            row_number() OVER (PARTITION BY {others} ORDER BY {listed(floats) or "1"}) AS place
        FROM {table.name} AS t ({listed(names)})) AS {alias}"""
        for alias, table in (("a", stored), ("b", query))
    ]
    close = where(
        (
            f"a.{n} IS NOT DISTINCT FROM b.{n} OR "
            f"abs(a.{n} - b.{n}) < {tolerance} * greatest(abs(a.{n}), abs(b.{n}))"
            for n, tolerance in floats.items()
        ),
        "AND",
    )
    return not target.value(
        f"""SELECT count(*) FROM {sides[0]} FULL JOIN {sides[1]} USING (others, place)
        WHERE (a.place = b.place{close}) IS NOT TRUE"""
    )
