"""PostgreSQL's test_decoding plugin as a second opinion on every change and value."""

import base64
import re
from dataclasses import dataclass, field

from support.slot import lsn_number

SETTINGS = """
    SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = postgres;
    SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';
    SET search_path = pg_catalog; SET quote_all_identifiers = off
"""
KEPT = object()  # an out-of-line value that an update did not touch


@dataclass
class Expected:
    op: str
    table: tuple[str, str] | None = None
    # None when the WAL has no old row. test_decoding leaves out an old row's NULLs.
    old: dict | None = None
    new: dict = field(default_factory=dict)
    # Fields of the JSON line that must be exactly so.
    fields: dict = field(default_factory=dict)


class _Scanner:
    def __init__(self, line):
        self.line, self.at = line, 0

    def skip(self, word):
        found = self.line.startswith(word, self.at)
        self.at += len(word) * found
        return found

    def match(self, pattern):
        found = pattern.match(self.line, self.at)
        self.at = found.end()
        return found[0]

    def quoted(self, mark):
        """The rest of a string whose opening mark has been skipped."""
        parts = []
        while not parts or self.skip(mark):
            end = self.line.index(mark, self.at)
            parts.append(self.line[self.at : end])
            self.at = end + 1
        return mark.join(parts)

    WORD, TYPE, TOKEN = re.compile(r"\w+"), re.compile(r"\[.*?\]:", re.S), re.compile(r"[^ ]+")

    def name(self):
        return self.quoted('"') if self.skip('"') else self.match(self.WORD)

    def table(self):
        schema = self.name()
        self.skip(".")
        return schema, self.name()

    def row(self):
        row = {}
        while not self.skip(" new-tuple:") and self.skip(" "):
            name = self.name()
            self.match(self.TYPE)
            if self.skip("'") or self.skip("B'"):
                row[name] = self.quoted("'")
            else:
                token = self.match(self.TOKEN)
                spelled = {"null": None, "true": "t", "false": "f", "unchanged-toast-datum": KEPT}
                row[name] = spelled.get(token, token)
        return row


def _table_changes(line):
    scanner = _Scanner(line.removeprefix("table "))
    tables = [scanner.table()]
    while scanner.skip(", "):
        tables.append(scanner.table())
    if scanner.skip(": TRUNCATE:"):
        return [Expected("truncate", table) for table in tables]
    if scanner.skip(": INSERT:"):
        return [Expected("insert", tables[0], new=scanner.row())]
    if scanner.skip(": UPDATE:"):
        old = scanner.row() if scanner.skip(" old-key:") else None
        return [Expected("update", tables[0], old, scanner.row())]
    assert scanner.skip(": DELETE:"), line
    old = None if scanner.skip(" (no-tuple-data)") else scanner.row()
    return [Expected("delete", tables[0], old)]


def expected_changes(slot):
    """The changes that wait in a slot of test_decoding."""
    db = slot.database
    db.lsn()
    codec = "latin1" if db.value("SHOW server_encoding") == "LATIN1" else "utf8"
    with db.connect() as connection, connection.cursor() as cursor:
        cursor.execute(SETTINGS)
        cursor.execute(
            "SELECT lsn, xid::text::bigint, data "
            "FROM pg_logical_slot_peek_binary_changes(%s, NULL, NULL)",
            [slot.name],
        )
        rows = cursor.fetchall()

    committed, pending = [], []
    for lsn, xid, data in rows:
        line = bytes(data).decode(codec, "surrogateescape")
        if line.startswith("table "):
            pending += _table_changes(line)
        elif line.startswith("message: "):
            head, _, content = line.partition(" content:")
            prefix = head.partition(" prefix: ")[2].rpartition(", sz: ")[0]
            message = Expected("message", fields={"prefix": prefix, "content": content})
            if head.startswith("message: transactional: 1"):
                pending.append(message)
            else:
                message.fields["lsn"] = lsn
                committed.append(message)
        elif line.startswith("COMMIT"):
            for change in pending:
                change.fields |= {"lsn": lsn, "xid": xid}
            committed += pending
            pending = []
    return committed


def _plain(value):
    if isinstance(value, dict):
        return base64.b64decode(value["base64"]).decode(errors="surrogateescape")
    return value


def _images(change, expected):
    """The `before` and `after` that a line must have, given what kind of old row it claims."""
    old = expected.old
    after = {name: value for name, value in expected.new.items() if value is not KEPT}
    after |= {name: old[name] for name in expected.new.keys() - after if name in (old or {})}
    if change.get("exact"):
        assert old is not None, "the WAL has no old row"
        return dict.fromkeys(expected.new or change.get("before", ())) | old, after
    if old is not None:
        assert old.keys() == set(change["key"]), "the WAL has more than the key"
        return old, after
    if expected.op == "update" and "before" in change:
        return {name: after[name] for name in change["key"]}, after
    return {}, after


def _compare(change, expected):
    assert change["op"] == expected.op
    assert {name: _plain(change[name]) for name in expected.fields} == expected.fields
    if expected.table:
        leaf = change.get("partition", change)
        assert (leaf["schema"], leaf["table"]) == expected.table
    before, after = _images(change, expected)
    for name, image in ("before", before), ("after", after):
        assert {key: _plain(value) for key, value in change.get(name, {}).items()} == image, name
    if expected.op == "update":
        assert set(change["changed"]) == {name for name, _ in after.items() - before.items()}


def assert_agrees(changes, expected):
    """`changes` are lines of `changelog cat --text`. test_decoding shows no reloads."""
    positions = [(lsn_number(change["lsn"]), change["seq"]) for change in changes]
    assert positions == sorted(set(positions))
    plain = [change for change in changes if change["op"] != "snapshot" and "reason" not in change]
    for change, model in zip(plain, expected, strict=False):
        try:
            _compare(change, model)
        except AssertionError as error:
            raise AssertionError(
                f"{error}\ngot    {change!s:.600}\nwanted {model!s:.600}"
            ) from error
    assert len(plain) == len(expected), f"{len(plain)} changes instead of {len(expected)}"
