"""Folders in $TMPDIR. They hold users' rows, so one that a kill leaves behind is removed later."""

import fcntl
import functools
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = "changelog-lake."
_LOCK = "in-use"


class Folder:
    """Lasts until `close`, or as long as this object. Meanwhile it holds a lock on a file in it."""

    def __init__(self) -> None:
        _remove_abandoned()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        # The file gets its name only when it is locked, or the folder would look abandoned.
        lock, unnamed = tempfile.mkstemp(dir=self.path)
        self._remove = weakref.finalize(self, _remove, self.path, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.rename(unnamed, self.path / _LOCK)

    def close(self) -> None:
        self._remove()


def _remove(folder: Path, lock: int) -> None:
    os.close(lock)
    shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _remove_abandoned() -> None:
    """Runs once in each process, because $TMPDIR may be long to list."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is in use, or another process is removing it.
            if folder.lstat().st_uid == os.geteuid():
                with open(folder / _LOCK, "r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
