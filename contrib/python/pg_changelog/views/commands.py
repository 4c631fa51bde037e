"""What each command of `changelog-views` does and prints. Each returns its exit status."""

import json
import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import psycopg2

from pg_changelog._command import CommandError, printable, read_text, report
from pg_changelog.views import create, explain, registry, verify
from pg_changelog.views.target import PROGRAM, Target, connect


def run(arguments: Namespace) -> int:
    if getattr(arguments, "file", None):
        path = "/dev/stdin" if arguments.file == "-" else arguments.file
        arguments.query = read_text(Path(path), "a file with one query")
    if any(
        isinstance(v, str) and re.search("[\0\ud800-\udfff]", v) for v in vars(arguments).values()
    ):
        raise CommandError("the name or the query is not UTF-8 text", "save it as UTF-8")
    try:
        with connect(arguments.dbname) as target:
            return _COMMANDS[arguments.command](target, arguments)
    except psycopg2.Error as error:
        raise _described(error, getattr(arguments, "query", None)) from None


def _described(error: psycopg2.Error, query: str | None) -> CommandError:
    said = error.diag
    message = said.message_primary or " ".join(str(error).split())
    if query and said.internal_query == query and said.internal_position:
        before = query[: int(said.internal_position) - 1]
        message += (
            f" (line {before.count(chr(10)) + 1}, column {len(before) - before.rfind(chr(10))})"
        )
    if said.sqlstate == "42P11":
        return CommandError(f"the query must be one SELECT: {message}")
    return CommandError(
        ". ".join(filter(None, (message, said.message_detail))), said.message_hint or ""
    )


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line.expandtabs()))


def _create(target: Target, arguments: Namespace) -> int:
    if not arguments.query.strip():
        raise CommandError("the query is empty")
    for note in create.create(target, arguments.name, arguments.query, arguments.mode):
        report(PROGRAM, "warning", note)
    return 0


def _drop(target: Target, arguments: Namespace) -> int:
    create.drop(target, arguments.name)
    return 0


def _list(target: Target, arguments: Namespace) -> int:
    entries = [
        {
            "name": view.name,
            "mode": view.mode,
            "state": "broken" if view.cause else "fresh",
            "refreshes": view.refreshes,
            "recomputes": view.recomputes,
            "seconds": round(view.seconds, 4),
            "cause": view.cause,
            "query": view.query,
        }
        for view in registry.views(target)
    ]
    if arguments.format == "json":
        print(json.dumps(entries, indent=2))
        return 0
    titles = ["name", "mode", "state", "refreshes", "recomputes", "seconds", "cause"]
    cells = [
        ["" if e[title] is None else printable(str(e[title])) for title in titles] for e in entries
    ]
    rows = [[title.upper() for title in titles], *cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    _print("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return 0


def _explain(target: Target, arguments: Namespace) -> int:
    _print(explain.explain(target, registry.find(target, arguments.name)))
    return 0


def _verify(target: Target, arguments: Namespace) -> int:
    view = registry.find(target, arguments.name)
    outcome = verify.verify(target, view)
    rows = f"{outcome.rows:,} row{'' if outcome.rows == 1 else 's'}"
    if not outcome.examples or outcome.allowance:
        but = f", but for {outcome.allowance}" if outcome.allowance else ""
        _print([f"{view.name} equals its query{but}: {rows}"])
        return 0
    counts = f"{outcome.extra:,} too many and {outcome.missing:,} missing"
    _print([f"{view.name} differs from its query: {rows}, with {counts}"])
    _print(
        f"  {'too many' if excess > 0 else 'missing '}  {row[:200]}"
        for row, excess in outcome.examples
    )
    return 1


_COMMANDS = {
    "create": _create,
    "drop": _drop,
    "list": _list,
    "explain": _explain,
    "verify": _verify,
}
