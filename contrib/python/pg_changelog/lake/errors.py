"""The lake's errors."""

import re

from pg_changelog import _command
from pg_changelog.lake import console

RELOAD_HINT = "copy the table again with changelog resnapshot"
REPAIR_HINT = "capture reloads the table by itself; with --repair off, run changelog resnapshot"
_ENGINES = {"deltalake", "duckdb", "psycopg2", "pyarrow", "internal", "sqlite3"}
_ENGINES |= {"pyiceberg", "sqlalchemy", "botocore", "thrift"}
# The libraries give these failures no class of their own.
_OUTAGE = re.compile(
    r"NETWORK_CONNECTION|SLOW_DOWN|INTERNAL_FAILURE|unavailable|timed? ?out|name resolution"
    r"|connection (refused|reset|closed|aborted|was closed)|(couldn.t|not|failed to) connect"
    r"|error sending request|fail to get a new connection|retry policy exhausted"
    r"|(status|status code|error):? (5\d\d|429)\b|ServerError|CommitStateUnknown|is locked",
    re.IGNORECASE,
)

LakeError = _command.CommandError
UsageError = _command.UsageError
printable = _command.printable
report = console.report


class Unreplayable(LakeError):
    """The history does not determine which rows the table held."""


class Outage(LakeError):
    """The storage or a catalog does not answer, which may pass."""


class Conflict(Exception):
    """Another writer changed a target since it was opened. Uncommitted work must be redone."""


def as_lake_error(error: Exception) -> LakeError | None:
    """Returns None for a mistake in this program, and for a Conflict."""
    if isinstance(error, LakeError):
        return error
    if isinstance(error, OSError) or type(error).__module__.lstrip("_").split(".")[0] in _ENGINES:
        message = " ".join(str(error).split())
        if _OUTAGE.search(f"{type(error).__name__} {message}"):
            return Outage(message, "check that the storage is running, and can be reached")
        return LakeError(message, "check the storage, and run the command again")
    return None
