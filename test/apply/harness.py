"""Runs apply, and holds the target against the source by what each server prints."""

import json
from collections import Counter

from repair.harness import command
from support.programs import CHANGELOG, run

TABLES = """SELECT oid::regclass::text, relkind = 'p' FROM pg_class
    WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition
      AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$|changelog$)'"""
COLUMNS = """SELECT quote_ident(attname), format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attname"""
SETTINGS = """SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = postgres;
    SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C'"""


def rows(db, relation, columns):
    """Each is a hash, because the bytes of an SQL_ASCII database need not be text."""
    db.sql(SETTINGS)
    names = ", ".join(f"t.{name}" for name, _ in columns)
    printed = f"ROW({names})::text"
    if db.value("SHOW server_encoding") == "SQL_ASCII":
        printed = f"md5({printed})"
    return Counter(text for (text,) in db.sql(f"SELECT {printed} FROM {relation} AS t"))


def copy_schema(source, target):
    dump = run(source.server.bin / "pg_dump", "--schema-only", "--no-publications", env=source.env)
    target.psql(dump.stdout)


class Copy:
    """A target, and the capture whose log it follows. Its flags are given to every run."""

    def __init__(self, capture, target, *flags):
        self.capture, self.source, self.target = capture, capture.db, target
        self.flags = list(flags)

    def argv(self, *flags):
        log = ["--log", self.capture.log]
        return [CHANGELOG, "apply", *log, "-d", self.target.dsn, *self.flags, *flags]

    def once(self, *flags, status=0):
        """Apply what the log has, and return the standard error."""
        return run(*self.argv("--once", *flags), env=self.target.env, status=status).stderr

    def sync(self, *statements, status=0):
        """Run each statement in the source, and then capture and apply."""
        for statement in statements:
            self.source.sql(statement)
        self.capture.once()
        return self.once(status=status)

    def migrate(self, steps, pace, check):
        """Follow `each` step or `all` at once, without a warning, and check after each sync."""
        said = self.sync()
        for group in [*([step] for step in steps), []] if pace == "each" else [steps]:
            said += self.sync(*group)
            check(self)
        assert "warning" not in said

    def start(self, *flags):
        return self.capture.spawn(self.argv("--batch-interval", "20ms", *flags))

    def move_source(self, restored, *statements):
        """Restore the source there, run the statements, and make that capture's new source."""
        restored.psql(run(self.source.server.bin / "pg_dump", env=self.source.env).stdout)
        self.source = self.capture.db = restored
        for statement in statements:
            restored.sql(statement)
        self.capture.slot.drop()
        self.capture.once("--new-source")

    def status(self):
        return json.loads(command(self.capture, "status", "--format", "json", status=None).stdout)

    def verify(self, *words, status=0):
        flags = ["--target", self.target.dsn, *words]
        return command(self.capture, "verify", *flags, status=status).stdout

    def assert_equal(self, *tables, extra_columns=False):
        """Without names, all tables are compared, and the target must have no others."""
        listed = dict(self.source.sql(TABLES))
        for name in tables or listed:
            columns = self.source.sql(COLUMNS, name)
            relation = name if listed.get(name, True) else f"ONLY {name}"
            if not extra_columns:
                assert self.target.sql(COLUMNS, name) == columns, name
            held, wanted = (rows(db, relation, columns) for db in (self.target, self.source))
            assert (held - wanted, wanted - held) == (Counter(), Counter()), name
        if not tables:
            everything = TABLES.replace("AND NOT relispartition", "")
            assert (
                dict(self.target.sql(everything)).keys() <= dict(self.source.sql(everything)).keys()
            )
