"""The command line of `changelog-lake`."""

import argparse
from collections.abc import Sequence

from pg_changelog._command import Parser, run_command
from pg_changelog.lake import config
from pg_changelog.lake.errors import Conflict, LakeError, as_lake_error

_NEEDED = ("deltalake", "duckdb", "fastavro", "psycopg2", "pyarrow")


def _sync(arguments: argparse.Namespace) -> int:
    settings = config.load(arguments.config)
    from pg_changelog.lake.sync import sync  # Loading the engines takes a second.

    sync(settings, arguments.once, arguments.quiet)
    return 0


def _parser() -> argparse.ArgumentParser:
    from pg_changelog.lake import query

    parser = Parser(
        prog="changelog-lake",
        description="Keeps the changes of a pg_changelog log in Delta or Iceberg tables.",
    )
    parser.add_version()
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    summary = "write the log's changes to the outputs that CONFIG enables"
    sync = commands.add_parser("sync", help=summary, description=summary)
    sync.add_argument("config", metavar="CONFIG", help="a TOML file")
    sync.add_argument("--once", action="store_true", help="stop after catching up with the log")
    sync.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    sync.set_defaults(run=_sync)
    query.add_commands(commands)
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Tables may also follow the options, where argparse does not look for them."""
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if "tables" in arguments and not any(word.startswith("-") for word in rest):
        arguments.tables = [*arguments.tables, *rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _run(argv: Sequence[str] | None) -> int:
    try:
        arguments = _parse(argv)
        return int(arguments.run(arguments))
    except Conflict as conflict:
        message = f"another writer changed {conflict} meanwhile"
        raise LakeError(message, "run the command again") from None
    except BrokenPipeError:
        raise
    except Exception as error:
        raise as_lake_error(error) or error from None


def main(argv: Sequence[str] | None = None) -> int:
    return run_command("changelog-lake", _NEEDED, lambda: _run(argv))
