"""Refuses the queries that no stream table can follow, by looking at the server's parse tree."""

import re

from pg_changelog._command import CommandError
from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.syntax import tokenize, walk
from pg_changelog.views.target import Target

_FIRST_USER_OID = 16384
_CHANGES_ALONE = "so the result would change although no row does"

_MOMENT = re.compile("'(now|today|tomorrow|yesterday)'", re.IGNORECASE)

_NEVER = {
    r"\{SQLVALUEFUNCTION ": (
        f"a value such as CURRENT_DATE or CURRENT_USER, {_CHANGES_ALONE}; like now(), it is not "
        "immutable"
    ),
    r"\{TABLESAMPLECLAUSE ": f"TABLESAMPLE, {_CHANGES_ALONE}",
    r":hasForUpdate true": "FOR UPDATE or FOR SHARE, which a stream table cannot hold",
    r":varattno -": "a system column, whose changes the log does not have",
    r":varattno 0 :vartype (?!2249 )": "a whole row of a table as one value; name its columns",
}
_ONLY_IN_FULL = {
    r":hasRecursive true": "WITH RECURSIVE",
    r":groupingSets \(": "GROUPING SETS, ROLLUP or CUBE",
    r"\{GROUPINGFUNC ": "GROUPING",
    r"\{RANGETBLFUNCTION |\{TABLEFUNC ": "a function in FROM",
    r":lateral true": "LATERAL",
    r":hasTargetSRFs true": "a set-returning function",
    r":varattno 0 ": "a whole row as one value",
    r"\{JSONCONSTRUCTOREXPR :type [34] ": "JSON_ARRAYAGG or JSON_OBJECTAGG",
}

# These are STABLE only because they depend on settings, which a stream table keeps as they were.
_SETTLED = re.compile(
    r"(?!to_reg)(timestamp|date|timetz|interval|to_|json|ts_).*|.*to_tsquery|array_to_(json|string)"
    r"|row_to_json|concat(_ws)?|format|anytextcat|textanycat|quote_(literal|nullable)|extract|time"
    r"|timezone|overlaps|generate_series|make_timestamptz|money|numeric|convert(_from|_to)?|length"
)


def require_no_moment(query: str, definition: str) -> None:
    """The server turns a date such as 'today' into a constant, or else reads it anew each time."""
    words = walk(tokenize(query)) if _MOMENT.search(query) else ()
    for literal in (word for word in words if isinstance(word, str) and _MOMENT.fullmatch(word)):
        if not re.search(rf"{literal}::(?![\w ]+\)::(time|date))", definition):
            raise CommandError(f"the query has the time {literal}, {_CHANGES_ALONE}")


class Tree:
    """The parse trees of a view, and of the views that it reads."""

    def __init__(self, target: Target, view: int) -> None:
        self._target = target
        self._text: str = target.value(
            """SELECT string_agg(ev_action::text, ' ') FROM pg_rewrite
            WHERE ev_type = '1' AND ev_class IN (SELECT relation
                FROM changelog.view_reads(%s::oid))""",
            view,
        )

    def _functions(self, *fields: str) -> list[tuple[str, str, bool]]:
        """The name and volatility of each, and whether it is built in."""
        ids = re.findall(rf":(?:{'|'.join(fields)}) (\d+)", self._text)
        return self._target.rows(
            """SELECT proname, provolatile, pronamespace = 'pg_catalog'::regnamespace
            FROM pg_proc WHERE oid = ANY (%s::oid[]) ORDER BY provolatile DESC, proname""",
            ids,
        )

    @property
    def aggregates(self) -> set[str]:
        return {name for name, *_ in self._functions("aggfnoid")}

    @property
    def has_float_aggregate(self) -> bool:
        return bool(re.search(r":(agg|win)type 70[01] ", self._text))

    def require_repeatable(self) -> None:
        for name, volatility, is_built_in in self._functions("funcid", "opfuncid", "winfnoid"):
            if volatility == "i" or (
                volatility == "s" and is_built_in and _SETTLED.fullmatch(name)
            ):
                continue
            reason = "is volatile" if volatility == "v" else "is not immutable"
            raise CommandError(
                f"the query calls {name}(), which {reason}, {_CHANGES_ALONE}",
                "leave it out, and apply it when you read the stream table"
                if is_built_in
                else "if it depends on its arguments alone, declare it IMMUTABLE",
            )
        if any(0 < int(oid) < _FIRST_USER_OID for oid in re.findall(r":relid (\d+)", self._text)):
            raise CommandError(
                "the query reads a system catalog, whose changes the log does not have"
            )
        for pattern, construct in _NEVER.items():
            if re.search(pattern, self._text):
                raise CommandError(f"the query has {construct}")

    def require_differential(self) -> None:
        for pattern, construct in _ONLY_IN_FULL.items():
            if re.search(pattern, self._text):
                raise NotDifferential(construct)
