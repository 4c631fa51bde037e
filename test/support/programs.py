"""Where the built programs are, and how to run them."""

import contextlib
import io
import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
CHANGELOG = BUILD / "changelog"
PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")

# Seconds after which something counts as hung. It is no measure of speed.
PATIENCE = int(os.environ.get("TEST_PATIENCE", "300"))

Change = dict[str, Any]
T = TypeVar("T")


class CommandError(Exception):
    """A program exited with an unexpected status. The message holds its standard error."""


def clean_environment() -> dict[str, str]:
    """Our environment without libpq's variables, which could lead to a server of the user's."""
    return {k: v for k, v in os.environ.items() if not k.startswith("PG") or k.startswith("PG_")}


def forget_libpq_variables() -> None:
    """For psycopg2's sake: PGHOSTADDR, for one, would override the host that we give it."""
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]


def run(
    *argv: object,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    status: int | None = 0,
) -> subprocess.CompletedProcess[str]:
    """Run a program, and raise CommandError unless it exits with `status` (None accepts any).

    Its output is decoded as UTF-8 with surrogate escapes, and line ends are left as they are.
    """
    words = [str(word) for word in argv]
    done = subprocess.run(
        words,
        input=stdin,
        env=clean_environment() if env is None else env,
        capture_output=True,
        timeout=PATIENCE,
    )
    out, err = (data.decode(errors="surrogateescape") for data in (done.stdout, done.stderr))
    if status is not None and done.returncode != status:
        said = done.stderr.decode(errors="replace")
        raise CommandError(f"{' '.join(words)} exited with {done.returncode}:\n{said}")
    return subprocess.CompletedProcess(words, done.returncode, out, err)


def run_here(
    main: Callable[[list[str]], int], *argv: object, status: int | None = 0
) -> subprocess.CompletedProcess[str]:
    """Like `run`, for a command in Python. It runs in this process, which saves loading it."""
    words = [str(word) for word in argv]
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main(words)
        except SystemExit as stopped:
            code = int(stopped.code or 0)
    out.flush()
    printed = out.buffer.getvalue().decode(errors="surrogateescape")
    if status is not None and code != status:
        raise CommandError(f"{' '.join(words)} exited with {code}:\n{err.getvalue()}{printed}")
    return subprocess.CompletedProcess(words, code, printed, err.getvalue())


def changelog(
    *args: object, stdin: bytes = b"", status: int | None = 0
) -> subprocess.CompletedProcess[str]:
    """Run the built `changelog` command; see `run`."""
    return run(CHANGELOG, *args, stdin=stdin, status=status)


def read_changes(*args: object, text: bool = True, stdin: bytes = b"") -> list[Change]:
    """The lines of `changelog cat ARGS --format jsonl`, by default with `--text`."""
    flags = ["--text"] if text else []
    printed = changelog("cat", *args, "--format", "jsonl", *flags, stdin=stdin).stdout
    # Strict encoding rejects output that was not UTF-8, and bytes split only at real line ends.
    return [json.loads(line) for line in printed.encode().splitlines()]


def wait_until(condition: Callable[[], T], what: str = "the condition") -> T:
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result
