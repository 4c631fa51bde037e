"""Errors, and the lines that the command prints on standard error."""

from functools import partial

from pg_changelog import _command

RELOAD_HINT = "copy the table again with changelog resnapshot"
REPAIR_HINT = "capture reloads the table by itself; with --repair off, run changelog resnapshot"
_ENGINES = ("deltalake", "duckdb", "psycopg2", "pyarrow", "internal")

LakeError = _command.CommandError
UsageError = _command.UsageError
printable = _command.printable
report = partial(_command.report, "changelog-lake")


class Unreplayable(LakeError):
    """The history does not determine which rows the table held."""


class Conflict(Exception):
    """Another writer changed a target since it was opened. Uncommitted work must be redone."""


def as_lake_error(error: Exception) -> LakeError | None:
    """Returns None for a mistake in this program, and for a Conflict."""
    if isinstance(error, LakeError):
        return error
    if isinstance(error, OSError) or type(error).__module__.lstrip("_").split(".")[0] in _ENGINES:
        return LakeError(
            " ".join(str(error).split()), "check the storage, and run the command again"
        )
    return None
