"""The command line of `changelog-kinesis`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pg_changelog._command import Parser, run_command

PROGRAM = "changelog-kinesis"

_FILTERS = {
    "tables": (["-t"], "only these tables: 'orders, sales.*'"),
    "exclude-tables": (["-T"], "not these tables"),
    "exclude-columns": ([], "not these columns: 'users(password, ssn)'"),
    "watch-columns": ([], "only updates that may touch 'orders(status, total)'"),
}


def _parser() -> argparse.ArgumentParser:
    summary = "Sends the changes in a pg_changelog log to a Kinesis stream, at least once."
    parser = Parser(prog=PROGRAM, description=summary, allow_abbrev=False)
    parser.add_version()
    add = parser.add_argument
    add("--log", required=True, type=Path, metavar="DIR", help="the log that capture writes")
    add("--stream", required=True, metavar="NAME", help="the stream, which must exist")
    add("--endpoint", metavar="URL", help="for a server other than AWS")
    add("--region", metavar="NAME", help="by default, that of the AWS configuration")
    add("--subscriber", metavar="NAME", help="its name in the log (default: kinesis-STREAM)")
    add("--decimals", choices=("precise", "string"), default="precise", help="as for Kafka")
    add("--once", action="store_true", help="stop after what the log holds now")
    selection = parser.add_argument_group("selection options, which the subscriber remembers")
    for name, (short, purpose) in _FILTERS.items():
        selection.add_argument(*short, f"--{name}", metavar="LIST", action="append", help=purpose)
    selection.add_argument("--no-messages", action="store_true", help="no logical messages")
    return parser


def _run(argv: Sequence[str] | None) -> int:
    arguments = _parser().parse_args(argv)
    lists = {name: getattr(arguments, name.replace("-", "_")) for name in _FILTERS}
    filters = {name: ", ".join(given) for name, given in lists.items() if given}
    filters |= {"messages": "off"} if arguments.no_messages else {}
    from pg_changelog.kinesis.relay import relay  # Loading boto3 takes a moment.

    relay(arguments, filters)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(PROGRAM, ("boto3", "botocore"), lambda: _run(argv))
