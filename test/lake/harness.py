"""A database, its log and a lake, driven through the commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pg_changelog import log_state
from pg_changelog.lake import cli, config, engine
from pg_changelog.lake.history import all_histories, is_current, open_history
from pg_changelog.lake.places import Places
from pg_changelog.lake.progress import Progress
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.rows import LAST_SEQ
from pyiceberg.catalog import load_catalog

from support.programs import changelog, clean_environment, run, run_here

COMMAND = Path(sys.executable).with_name("changelog-lake")
FORMAT = os.environ.get("LAKE_FORMAT", "delta")
"""Of the tests that are not marked `formats`."""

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


def peak_memory(*argv):
    """Through a small parent, because a process inherits the peak of the one that starts it."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run(sys.executable, "-c", measure, *argv).stdout)


class Lake:
    """`storage_options` are for the tests' own use of delta-rs.

    With the format `iceberg`, every configuration gets that format and the catalog `iceberg`.
    """

    def __init__(self, db, folder, storage=None, storage_options=None, format=FORMAT):
        self.format = format
        self.iceberg = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db"}
        self.reader = {}
        """Further properties, for the tests' own use of pyiceberg."""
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
        if self.format == "iceberg":
            text = re.sub(r"\[(change_history|auto_cdc)]", '\\g<0>\ntable_format = "iceberg"', text)
            head += "".join(f'iceberg."{key}" = "{value}"\n' for key, value in self.iceberg.items())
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
        return self.run("sync", "--once", "--quiet", status=status).stderr

    def start(self, *flags, config=None, **options):
        """`changelog-lake sync` as a process, for the caller to end."""
        argv = [COMMAND, "sync", config or self.config, *flags]
        return subprocess.Popen(argv, env=clean_environment(), **options)

    def current_tables(self):
        """The names of the tables whose history has not ended."""
        settings = config.load(self.config)
        progress = Progress(Places(settings).storage, settings.subscriber)
        found = all_histories(settings.knowing(progress.partitions, progress.spares), progress)
        return [str(history.name) for history in found if is_current(history, progress)]

    def delta(self, target):
        return DeltaTable(f"{self.storage}/main/{target}", storage_options=self.storage_options)

    def catalog(self):
        return load_catalog("main", **self.iceberg | self.reader)

    def table(self, target):
        """An Iceberg table, by its folder."""
        names = (unquote(name.replace("~", "%")) for name in target.split("/"))
        return self.catalog().load_table(tuple(names))

    def arrow(self, target):
        """A table, such as `now/orders`, as the format's own library reads it."""
        if self.format == "iceberg":
            rows = self.table(target).scan().to_arrow()
            return rows.rename_columns([n.replace("_lake_row", "_row") for n in rows.column_names])
        return pa.table(self.delta(target).scan())

    def read(self, target):
        return self.arrow(target).to_pylist()

    def files(self, target):
        """The paths of a table's data files."""
        if self.format == "iceberg":
            return {task.file.file_path for task in self.table(target).scan().plan_files()}
        return set(self.delta(target).file_uris())

    def version(self, target):
        if self.format == "iceberg":
            return self.table(target).last_sequence_number
        return self.delta(target).version()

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
