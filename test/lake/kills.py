"""Runs `changelog-lake sync --once` in processes that kill themselves, or race each other."""

import itertools
import multiprocessing
import os
import signal
import threading

from pg_changelog.lake import cli, layout, router, storage, sync
from pg_changelog.lake.table import Limits

from support.programs import PATIENCE

# Each child is a copy of one process that has loaded the engines and not yet used them.
_CONTEXT = multiprocessing.get_context("forkserver")
_MODULES = ("sync", "cli", "iceberg.catalogs")
_CONTEXT.set_forkserver_preload(
    ["pyiceberg.catalog.sql", *(f"pg_changelog.lake.{name}" for name in _MODULES)]
)


def sync_until_killed(config, step, delay=0.0, chunk_bytes=8 << 20):
    """A step is a write to the storage. Returns whether the process was killed before its end.

    With a `delay` in seconds, the kill lands inside whatever follows that step.
    """
    status = _finish(start(config, step, delay, chunk_bytes))
    assert status in (0, -signal.SIGKILL)
    return status != 0


def race(lake, outputs, inserts):
    """Two subscribers with the same targets read a backlog at once, a transaction at a time."""
    configs = [lake.folder / f"{name}.toml" for name in ("one", "two")]
    for path in configs:
        lake.configure(f'subscriber = "{path.stem}"{outputs}', path)
    lake.db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    lake.capture()
    for id in range(inserts):
        lake.db.sql("INSERT INTO t VALUES (%s)", id)
    lake.capture()
    writers = [start(path, chunk_bytes=1) for path in configs]
    assert [_finish(writer) for writer in writers] == [0, 0]


def _finish(process):
    """None if it hangs."""
    process.join(PATIENCE)
    status = process.exitcode
    process.kill()
    return status


def start(config, step=None, delay=0.0, chunk_bytes=8 << 20):
    arguments = (str(config), step, delay, chunk_bytes, dict(os.environ))
    process = _CONTEXT.Process(target=_run, args=arguments)
    process.start()
    return process


def _run(config, step, delay, chunk_bytes, environment):
    os.environ.update(environment)
    steps, make_durable = itertools.count(), storage.Storage.sync

    def counted(self, path):
        if next(steps) == step:
            kill = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
            kill.start()
            if not delay:
                kill.join()
        make_durable(self, path)

    storage.Storage.sync = counted
    sync._CHUNK_BYTES = router._HELD_BYTES = chunk_bytes
    layout.LIMITS = Limits(rows=4)
    os._exit(cli.main(["sync", config, "--once", "--quiet"]))
