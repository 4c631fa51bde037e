"""The command line of `changelog-lake`."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from pg_changelog import Error, __version__
from pg_changelog.lake import config
from pg_changelog.lake.errors import Conflict, LakeError, UsageError, as_lake_error, report

_NEEDED = ("deltalake", "duckdb", "psycopg2", "pyarrow")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        report("error", message, f'try "{self.prog} --help"')
        sys.exit(2)


def _sync(arguments: argparse.Namespace) -> int:
    settings = config.load(arguments.config)
    from pg_changelog.lake.sync import sync  # Loading the engines takes a second.

    sync(settings, arguments.once)
    return 0


def _parser() -> argparse.ArgumentParser:
    from pg_changelog.lake import query

    parser = _Parser(
        prog="changelog-lake",
        description="Keeps the changes of a pg_changelog log in Delta tables, and queries them.",
    )
    version = f"changelog-lake (pg_changelog) {__version__}"
    parser.add_argument("-V", "--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    summary = "write the log's changes to the outputs that CONFIG enables"
    sync = commands.add_parser("sync", help=summary, description=summary)
    sync.add_argument("config", metavar="CONFIG", help="a TOML file")
    sync.add_argument("--once", action="store_true", help="stop after catching up with the log")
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


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = _parse(argv)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except UsageError as error:
        report("error", error.message, error.hint)
        return 2
    except (LakeError, Error) as error:
        report("error", error.message, error.hint)
    except Conflict as conflict:
        report("error", f"another writer changed {conflict} meanwhile", "run the command again")
    except ModuleNotFoundError as error:
        if error.name not in _NEEDED:
            raise
        report(
            "error", f"{error.name} is not installed", "install this package with its extra [lake]"
        )
    except BrokenPipeError:
        # Python flushes again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if not (failure := as_lake_error(error)):
            raise
        report("error", failure.message, failure.hint)
    return 1
