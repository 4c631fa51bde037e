"""Installs the programs that these tests run, once, and runs them on loopback."""

import contextlib
import fcntl
import os
import socket
import subprocess
from pathlib import Path

from support.programs import wait_until


def installed(name, *commands, **variables):
    """Returns the folder that the commands fill. In them, {} stands for it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pg_changelog"
    folder = cache / name
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            env = os.environ | {key: text.format(folder) for key, text in variables.items()}
            for command in commands:
                subprocess.run([word.format(folder) for word in command], check=True, env=env)
            (folder / ".complete").touch()
    return folder


def free_ports(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def running(argv, folder, prepare):
    """Calls `prepare` until it raises no OSError."""

    def is_ready():
        with contextlib.suppress(OSError):
            return prepare() or True

    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(argv, cwd=folder, stdout=out, stderr=out) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_ready(), str(argv[0]))
            assert server.poll() is None, log.read_text()
            yield
        finally:
            server.kill()
