"""A database, its log and a lake, driven through the commands."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable
from pg_changelog import log_state
from pg_changelog.lake import cli, config, engine
from pg_changelog.lake.history import all_histories, is_current, open_history
from pg_changelog.lake.progress import Progress
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.rows import LAST_SEQ
from pg_changelog.lake.storage import Storage

from support.programs import changelog, clean_environment, run_here

COMMAND = Path(sys.executable).with_name("changelog-lake")

HISTORY = """
[change_history]
enabled = true
target_catalog = "main"
target_schema = "cdc"
"""

AUTO_CDC = """
[auto_cdc]
enabled = true
target_catalog = "main"
target_schema = "now"
"""


def unordered(rows):
    return sorted(rows, key=repr)


def values(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


class Lake:
    """`storage_options` are for the tests' own use of delta-rs."""

    def __init__(self, db, folder, storage=None, storage_options=None):
        self.db = db
        self.folder = folder
        self.log = folder / "log"
        self.storage = storage or str(folder / "lake")
        self.storage_options = storage_options
        self.config = folder / "lake.toml"
        self.configure(HISTORY)
        self.repair = "auto"

    def configure(self, text, path=None):
        head = f'log = "./log"\nstorage = {json.dumps(self.storage)}\n'
        (path or self.config).write_text(head + text)

    def capture(self, *flags):
        """Returns the LSN of the last transaction."""
        where = ["-d", self.db.dsn, "--slot", self.db.name, "--log", self.log]
        changelog("capture", *where, "--once", "--repair", self.repair, *flags)
        return log_state(self.log).last_lsn

    def resnapshot(self, table):
        changelog("resnapshot", "-d", self.db.dsn, "--log", self.log, table)

    def run(self, command, *arguments, status=0):
        return run_here(cli.main, command, self.config, *arguments, status=status)

    def sync(self, status=0):
        """Captures and syncs all there is, and returns what sync said."""
        self.capture()
        return self.run("sync", "--once", status=status).stderr

    def start(self, *flags, config=None, **options):
        """`changelog-lake sync` as a process, for the caller to end."""
        argv = [COMMAND, "sync", config or self.config, *flags]
        return subprocess.Popen(argv, env=clean_environment(), **options)

    def current_tables(self):
        """The names of the tables whose history has not ended."""
        settings = config.load(self.config)
        progress = Progress(Storage(settings.storage, settings.s3), settings.subscriber)
        found = all_histories(settings.knowing(progress.partitions, progress.spares), progress)
        return [str(history.name) for history in found if is_current(history, progress)]

    def delta(self, target):
        return DeltaTable(f"{self.storage}/main/{target}", storage_options=self.storage_options)

    def read(self, target):
        """The rows of a Delta table, such as `now/orders`."""
        return pa.table(self.delta(target).scan()).to_pylist()

    def history(self, table):
        def order(row):
            is_last = row["_change_type"] in ("INSERT", "UPDATE_AFTER")
            return row["_commit_version"], row["_sequence"], is_last, not row["_truncate_reason"]

        return sorted(self.read(f"cdc/{table}_changes"), key=order)

    def view(self, table, lsn=LAST_SEQ):
        """The table's rows after a transaction, with `_unknown_columns` and `_rescued`."""
        with engine.connect() as connection:
            replay = Replay(connection, open_history(config.load(self.config), table))
            replay.run((lsn, LAST_SEQ))
            return replay.rows().read_all().drop_columns("_partition_id").to_pylist()

    def source(self, table):
        """The source's rows, in the form of `view`."""
        with self.db.connection.cursor() as cursor:
            cursor.execute(f"SELECT *, NULL AS _unknown_columns, NULL AS _rescued FROM {table}")
            names = [column.name for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def assert_current(self, table, dimension=None):
        """The latest view, and the live rows of a dimension, are the source's rows."""
        expected = unordered(self.source(table))
        assert unordered(self.view(table)) == expected
        if dimension:
            live = [row for row in self.read(dimension) if row.get("__END_AT") is None]
            names = list(expected[0]) if expected else []
            assert unordered({name: row[name] for name in names} for row in live) == expected
