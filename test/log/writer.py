"""The log's writer through ctypes, so that a test decides each sync and segment."""

import ctypes
import subprocess
from contextlib import contextmanager

from support.programs import BUILD, CHANGELOG, clean_environment

LIBRARY = ctypes.CDLL(str(BUILD / "libchangelog.so.1"))
LIBRARY.changelog_writer_position.restype = ctypes.c_uint64
LIBRARY.changelog_writer_durable.restype = ctypes.c_uint64
LIBRARY.changelog_writer_note.restype = ctypes.c_char_p


class _Error(ctypes.Structure):
    _fields_ = [
        ("code", ctypes.c_int),
        ("offset", ctypes.c_uint64),
        ("message", ctypes.c_char * 1024),
        ("hint", ctypes.c_char * 512),
    ]


class WriterError(Exception):
    pass


def _call(name, *arguments):
    error = _Error()
    status = getattr(LIBRARY, f"changelog_writer_{name}")(*arguments, ctypes.byref(error))
    if status < 0:
        raise WriterError(error.message.decode())
    return status


class Writer:
    """`Writer(path, segment_size="1kB")`; use it in a `with` block."""

    def __init__(self, path, **options):
        self._handle = ctypes.c_void_p()
        _call("open", bytes(path), ctypes.byref(self._handle))
        self.set(**options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        LIBRARY.changelog_writer_close(self._handle)

    def set(self, **options):
        for name, value in options.items():
            _call("set", self._handle, name.replace("_", "-").encode(), value.encode())

    def append(self, frames):
        for frame in frames:
            _call("append", self._handle, frame, ctypes.c_size_t(len(frame)))

    def sync(self, complete=0):
        _call("sync", self._handle, ctypes.c_uint64(complete))

    def trim(self):
        _call("trim", self._handle)

    def pack(self):
        """Returns whether there was something to do."""
        return _call("pack", self._handle) == 0

    def note(self, name):
        return LIBRARY.changelog_writer_note(self._handle, name)

    def set_note(self, name, value):
        _call("set_note", self._handle, name, value)

    @property
    def position(self):
        return LIBRARY.changelog_writer_position(self._handle)

    @property
    def durable(self):
        return LIBRARY.changelog_writer_durable(self._handle)


def write_log(path, frames=(), **options):
    """Append, sync, and apply retention."""
    with Writer(path, **options) as writer:
        writer.append(frames)
        writer.sync()
        writer.trim()
    return path


def segments(log):
    return sorted(log.glob("*.frames"))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


@contextmanager
def following(log, output, *args):
    """A running `changelog cat --follow` that prints JSON Lines into a file."""
    argv = [CHANGELOG, "cat", log, "--follow", "--format", "jsonl", "--text", *args]
    with (
        open(output, "ab") as out,
        subprocess.Popen(
            argv, stdout=out, stderr=subprocess.PIPE, text=True, env=clean_environment()
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
