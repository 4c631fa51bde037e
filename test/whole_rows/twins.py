"""Two schemas that get the same statements. Capture keeps the rows of one; the other is FULL."""

from pgoutput.harness import assert_same
from repair.harness import command

LARGE = "(SELECT string_agg(md5(i || '{}'), '') FROM generate_series(1, 300) AS i)"
ROW_CHANGES = {"insert", "update", "delete"}


class Twins:
    def __init__(self, capture):
        self.capture = capture
        self.db = capture.db
        self.is_stock = "pgoutput" in capture.flags
        self.db.sql("CREATE SCHEMA kept; CREATE SCHEMA twin")

    def sql(self, statements):
        """`FULLY(t)` stands for what gives the twin of a table its identity."""
        before, *rest = statements.split("FULLY(")
        parts = [part.split(")", 1) for part in rest]
        plain = before + "".join(after for _, after in parts)
        full = before + "".join(f"ALTER TABLE {t} REPLICA IDENTITY FULL{a}" for t, a in parts)
        self.db.sql(f"SET search_path = kept; {plain}; SET search_path = twin; {full}")

    def begin(self, rows=20):
        """Creates a table `t`, and takes the snapshot."""
        self.sql(
            "CREATE TABLE t (id int PRIMARY KEY, n int, note varchar(40), large text); FULLY(t);"
            "ALTER TABLE t ALTER large SET STORAGE EXTERNAL;"
            f"INSERT INTO t SELECT g, 0, 'note ' || g, CASE WHEN g < 9 THEN {LARGE.format('')} END "
            f"FROM generate_series(1, {rows}) AS g"
        )
        self.capture.once()
        return self

    def changes(self, schema):
        return [
            {
                key: value
                for key, value in change.items()
                if key not in ("schema", "seq", "table_id", "partition", "root")
            }
            for change in self.capture.changes()
            if change["op"] in ROW_CHANGES and change["schema"] == schema
        ]

    def reloads(self):
        """How often the table `t` whose rows are kept has been copied."""
        copies = [c for c in self.capture.changes() if c.get("reason") == "snapshot"]
        return sum((c["schema"], c["table"]) == ("kept", "t") for c in copies)

    def assert_equal(self, skipping=0):
        self.capture.once()
        changes = self.changes("twin")[skipping:]
        assert changes
        assert_same(self.changes("kept")[skipping:], changes)
        command(self.capture, "verify")
        return changes
