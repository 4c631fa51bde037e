"""The tables and functions that stream tables need in a target, and the list that they hold."""

from importlib.resources import files
from typing import NamedTuple

from pg_changelog._command import CommandError
from pg_changelog.views.target import Target

_FORMAT = 1
_LOCK = "1667788391, 1986618743"
_KEPT_SETTINGS = [
    "TimeZone",
    "DateStyle",
    "IntervalStyle",
    "bytea_output",
    "lc_monetary",
    "lc_numeric",
    "lc_time",
    "default_text_search_config",
]


class View(NamedTuple):
    id: int
    name: str
    relation: str | None
    """Its name in SQL, unless someone has dropped that view."""
    mode: str
    query: str
    cause: str | None
    refreshes: int
    recomputes: int
    seconds: float
    notes: list[str]


def is_installed(target: Target) -> bool:
    if not target.value(
        """SELECT count(*) FROM pg_class
        WHERE relname = 'view_format' AND relnamespace = 'changelog'::regnamespace"""
    ):
        return False
    if target.value("SELECT format FROM changelog.view_format") != _FORMAT:
        raise CommandError(
            "the target's stream tables are in a format that this version does not know",
            "use the version of changelog-views that created them",
        )
    return True


def take_over(target: Target) -> None:
    """Waits for apply's batch and holds off the next. What is made from here on is apply's own."""
    target.rows(f"SELECT pg_advisory_xact_lock({_LOCK})")
    target.rows(
        """SELECT set_config('search_path', array_to_string(ARRAY(
                SELECT quote_ident(unnest(current_schemas(false)))), ', '), true);
        SELECT set_config('role', pg_get_userbyid(relowner), true)
        FROM pg_class WHERE oid = 'changelog.position'::regclass"""
    )


def install(target: Target) -> None:
    if not is_installed(target):
        for file in sorted(files(__package__).joinpath("sql").iterdir(), key=lambda f: f.name):
            target.rows(file.read_text(encoding="utf-8"))
    target.rows("SELECT changelog.view_bind()")


def announce(target: Target) -> None:
    """Tells apply that there are other stream tables now. After the last, nothing is left."""
    if target.value("SELECT count(*) FROM changelog.views"):
        target.rows(
            "UPDATE changelog.view_format SET generation = DEFAULT; SELECT changelog.view_bind()"
        )
        return
    functions = target.value(
        """SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = 'changelog'::regnamespace AND proname ~ '(^|_)views?(_|$)'"""
    )
    target.rows(f"DROP FUNCTION {functions}; DROP SEQUENCE changelog.view_ids")
    drop_tables(target, "^view(s$|_)")


def drop_tables(target: Target, pattern: str) -> None:
    tables = target.value(
        """SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
        WHERE relnamespace = 'changelog'::regnamespace AND relkind = 'r' AND relname ~ %s""",
        pattern,
    )
    if tables:
        target.rows(f"DROP TABLE {tables}")


def present_settings(target: Target) -> str:
    """The settings for a new stream table, as JSON.

    Its SQL names the schema of every function, so that none that is created later can step in. Only
    operators cannot always be given a schema.
    """
    return str(
        target.value(
            """SELECT (jsonb_object_agg(name, current_setting(name)) || jsonb_build_object(
                'extra_float_digits', '1', 'transform_null_equals', 'off', 'search_path',
                array_to_string(ARRAY(
                    SELECT quote_ident(schema) FROM unnest(current_schemas(true)) AS schema
                    WHERE EXISTS (SELECT FROM pg_operator, pg_namespace AS n
                                  WHERE n.oid = oprnamespace AND nspname = schema)), ', ')))::text
            FROM unnest(%s) AS name""",
            _KEPT_SETTINGS,
        )
    )


def use_settings(target: Target, view: int) -> None:
    target.rows(
        "SELECT changelog.view_swap_settings(settings) FROM changelog.views WHERE id = %s", view
    )


def views(target: Target) -> list[View]:
    if not is_installed(target):
        return []
    rows = target.rows(
        """SELECT id, CASE WHEN c.oid IS NULL THEN name WHEN pg_table_is_visible(c.oid) THEN relname
                ELSE nspname || '.' || relname END, c.oid::regclass, mode, query,
            coalesce(changelog.view_obstacle(v), cause), refreshes, recomputes, seconds, notes
        FROM changelog.views AS v LEFT JOIN pg_class AS c ON c.oid = relation
        LEFT JOIN pg_namespace AS n ON n.oid = relnamespace ORDER BY id"""
    )
    return list(map(View._make, rows))


def name_in_sql(target: Target, typed: str) -> str:
    """A name is read as in SQL. One that is no SQL, such as `my view`, is taken as it is."""
    if not typed:
        raise CommandError("the stream table's name is empty")
    is_sql = target.accepts("SELECT parse_ident(%s)", typed)
    parts = target.value("SELECT parse_ident(%s)", typed) if is_sql else [typed]
    if any(len(part.encode()) > 63 for part in parts):
        raise CommandError(f"the name {typed} is longer than the 63 bytes that PostgreSQL keeps")
    return ".".join(map(target.quoted, parts))


def find(target: Target, typed: str) -> View:
    relation = target.value("SELECT to_regclass(%s)", name_in_sql(target, typed))
    every = views(target)
    found = [view for view in every if relation and view.relation == relation]
    found += [view for view in every if typed in (view.name, view.name.removeprefix("public."))]
    if not found:
        raise CommandError(f"there is no stream table {typed}", "changelog-views list shows them")
    return found[0]
