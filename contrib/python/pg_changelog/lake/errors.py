"""Errors, and the lines that the command prints on standard error."""

import sys

RELOAD_HINT = "copy the table again with changelog resnapshot"
REPAIR_HINT = "capture reloads the table by itself; with --repair off, run changelog resnapshot"
_ENGINES = ("deltalake", "duckdb", "psycopg2", "pyarrow", "internal")


class LakeError(Exception):
    """`message` names the thing and the cause, and `hint` is the way out."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(LakeError):
    """The command exits with 2."""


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


def printable(text: str) -> str:
    """Escapes control characters, since names from the database are printed on a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report(level: str, message: str, hint: str = "") -> None:
    for label, text in ((level, message), ("hint", hint)):
        if text:
            print(f"changelog-lake: {label}: {printable(text)}", file=sys.stderr, flush=True)
