"""What the package's commands share: errors, messages, arguments, and files that people write."""

import argparse
import codecs
import os
import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from pg_changelog import Error, __version__


class CommandError(Exception):
    """`message` names the thing and the cause, and `hint` is the way out."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(CommandError):
    """The command exits with 2."""


class Parser(argparse.ArgumentParser):
    def add_version(self) -> None:
        version = f"{self.prog} (pg_changelog) {__version__}"
        self.add_argument("-V", "--version", action="version", version=version)

    def error(self, message: str) -> NoReturn:
        report(self.prog.split()[0], "error", message, f'try "{self.prog} --help"')
        sys.exit(2)


def printable(text: str) -> str:
    """Escapes control characters, since names from the database are printed on a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report(program: str, level: str, message: str, hint: str = "") -> None:
    for label, text in ((level, message), ("hint", hint)):
        if text:
            print(f"{program}: {label}: {printable(text)}", file=sys.stderr, flush=True)


def run_command(program: str, modules: Collection[str], command: Callable[[], int]) -> int:
    """Returns the exit status. `modules` are those of the extra that is named like the program."""
    try:
        status = command()
        sys.stdout.flush()
        return status
    except (CommandError, Error) as error:
        report(program, "error", error.message, error.hint)
        return 2 if isinstance(error, UsageError) else 1
    except ModuleNotFoundError as error:
        if error.name not in modules:
            raise
        hint = f"install this package with its extra [{program.removeprefix('changelog-')}]"
        report(program, "error", f"{error.name} is not installed", hint)
    except BrokenPipeError:
        # Python flushes again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 1


def read_text(path: Path, wanted: str) -> str:
    """Reads UTF-8, or UTF-16 with its mark, with any line ends. `wanted` is "a TOML file" or so."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}", f"name {wanted}") from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CommandError(f"{path}: line {line} is not UTF-8", "save the file as UTF-8") from None
