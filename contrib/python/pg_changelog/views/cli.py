"""The command line of `changelog-views`."""

import argparse
from collections.abc import Sequence

from pg_changelog._command import Parser, run_command

_SUMMARIES = {
    "create": "compile a query into a stream table, and fill that",
    "list": "show each stream table, with how often it was refreshed and why it is broken",
    "explain": "show the columns that a stream table reads, its indexes and its SQL",
    "verify": "compare a stream table with its query; the exit status is 1 if they differ",
    "drop": "remove a stream table, with its indexes and triggers",
}


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="changelog-views",
        description="Manages stream tables: results of queries that changelog apply keeps fresh.",
    )
    parser.add_version()
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", dest="command", required=True
    )
    for name, summary in _SUMMARIES.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument(
            "-d", "--dbname", metavar="CONNINFO", required=True, help="apply's target, as for psql"
        )
        if name != "list":
            command.add_argument("name", metavar="NAME", help="the stream table, as in SQL")
    text = commands.choices["create"].add_mutually_exclusive_group(required=True)
    text.add_argument("--query", metavar="SQL", help="one SELECT")
    text.add_argument(
        "--file", metavar="FILE", help="a file that holds it, or - for standard input"
    )
    commands.choices["create"].add_argument(
        "--mode",
        choices=["differential", "full"],
        default="differential",
        help="follow each change (the default), or compute the whole query again",
    )
    commands.choices["list"].add_argument(
        "-f", "--format", choices=["table", "json"], default="table"
    )
    return parser


def _run(argv: Sequence[str] | None) -> int:
    arguments = _parser().parse_args(argv)
    from pg_changelog.views import commands  # It needs the extra, which --help does not.

    return commands.run(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command("changelog-views", ("psycopg2", "sqlglot"), lambda: _run(argv))
