"""The commands that read a lake: as-of, audit, verify and status."""

import argparse
import importlib
from collections.abc import Callable
from typing import TypeVar

from pg_changelog.lake import settings
from pg_changelog.lake.query.point import parse_point

T = TypeVar("T")
Parser = TypeVar("Parser", bound=argparse.ArgumentParser)


def add_commands(commands: "argparse._SubParsersAction[Parser]") -> None:
    as_of = _add(commands, "as-of", "print a table as it was at an LSN or a time")
    as_of.add_argument("table", metavar="TABLE", help="such as orders or public.orders")
    as_of.add_argument(
        "--at",
        required=True,
        type=_checked(parse_point),
        metavar="LSN|TIME",
        help="such as 0/1A2B3C8, '2026-03-01 10:00', '15 minutes ago' or latest",
    )
    _add_output(as_of, "table", "jsonl", "csv", "parquet")

    audit = _add(commands, "audit", "show one row's changes: when, who, old and new values")
    audit.add_argument("table", metavar="TABLE", help="such as orders or public.orders")
    audit.add_argument(
        "--key",
        required=True,
        action="extend",
        nargs="+",
        type=_checked(_assignment),
        metavar="NAME=VALUE",
        help="a value that the row had, for each column of the key",
    )
    _add_output(audit, "table", "jsonl", "csv")

    verify = _add(commands, "verify", "compare the rows that the history implies with the source")
    verify.add_argument(
        "tables",
        metavar="TABLE",
        nargs="*",
        help="such as orders or 'sales.*'; by default, all with a history",
    )
    verify.add_argument("-d", "--dbname", default="", metavar="CONNINFO", help="the source")
    verify.add_argument(
        "--wait",
        type=_checked(settings.duration),
        default=180.0,
        metavar="TIME",
        help="how long a running capture and sync may take to catch up (default: 3min)",
    )

    status = _add(commands, "status", "show each table's state, lag and last commit")
    formats = ("text", "json", "prometheus")
    status.add_argument("--format", choices=formats, default="text", type=str.lower)


def _add(
    commands: "argparse._SubParsersAction[Parser]", name: str, summary: str
) -> argparse.ArgumentParser:
    def run(arguments: argparse.Namespace) -> int:
        # Only now, so that the other commands need not load this one's libraries.
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        return int(module.run(arguments))

    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.add_argument("config", metavar="CONFIG", help="the TOML file that sync uses")
    parser.set_defaults(run=run)
    return parser


def _add_output(parser: argparse.ArgumentParser, *formats: str) -> None:
    parser.add_argument("--format", choices=formats, default="table", type=str.lower)
    parser.add_argument("-o", "--output", metavar="FILE", help="instead of standard output")
    parser.add_argument(
        "--raw", action="store_true", help="in CSV, do not guard text that looks like a formula"
    )


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def check(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"cannot use {text!r}: {error}") from None

    return check


def _assignment(text: str) -> tuple[str, str]:
    """A name in double quotes may hold `=`."""
    start = text.find('"=') + 1 if text.startswith('"') else 0
    name, equals, value = text[start:].partition("=")
    if not equals or not (start or name):
        raise ValueError("write NAME=VALUE, such as id=7")
    text.encode()  # Bytes that are not UTF-8 raise a ValueError here.
    return text[:start] + name, value
