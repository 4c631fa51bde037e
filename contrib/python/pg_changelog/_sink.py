"""What the commands that follow a log share: stopping on a signal, and the file of their health."""

import os
import signal
import time
from collections.abc import Iterable
from pathlib import Path

from pg_changelog._command import printable

_POLL_SECONDS = 0.2


class Stop:
    """The first SIGINT or SIGTERM asks for an orderly end, and the second ends the process."""

    is_requested = False

    def __enter__(self) -> "Stop":
        self._handlers = {
            n: signal.signal(n, self._request) for n in (signal.SIGINT, signal.SIGTERM)
        }
        return self

    def __exit__(self, *raised: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self.is_requested and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))

    def _request(self, number: int, frame: object) -> None:
        self.is_requested = True
        signal.signal(number, signal.SIG_DFL)


class Health:
    """Only the holder of the subscriber may save it. The format is in formats/log.md."""

    def __init__(self) -> None:
        self._saved: str | None = None

    def save(self, log: Path, subscriber: str, problems: Iterable[tuple[int, str, str]]) -> None:
        """A problem is a table's id, or 0 for the whole sink, with a message and a hint."""
        text = "".join(
            f"{id}\t{printable(what)}\t{printable(hint)}\n" for id, what, hint in problems
        )
        if text == self._saved:
            return
        path = log / "subscribers" / f"{subscriber}.health"
        if text:
            draft = path.with_name(f"{path.name}.new")
            with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text)
            draft.replace(path)
        else:
            path.unlink(missing_ok=True)
        self._saved = text
