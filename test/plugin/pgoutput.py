"""Reads a slot of pgoutput, which defines what a publication means."""

import io
import struct


class _Message(io.BytesIO):
    def number(self, layout):
        return struct.unpack(">" + layout, self.read(struct.calcsize(layout)))[0]

    def string(self):
        return b"".join(iter(lambda: self.read(1), b"\0")).decode()

    def relation(self):
        self.string()
        table, _identity = self.string(), self.read(1)
        names, key = [], []
        for _ in range(self.number("h")):
            in_key = self.number("b")
            names.append(self.string())
            key += names[-1:] * in_key
            self.read(8)
        return table, names, key

    def row(self, names):
        row = {}
        for name in names[: self.number("h")]:
            form = self.read(1)
            if form != b"u":
                row[name] = self.read(self.number("i")).decode() if form == b"t" else None
        return row


def published(slot, publications):
    """Each change as (op, table, old row, new row); an unchanged key stands for the old row."""
    changes, relations = [], {}
    for data in slot.peek("proto_version=1", f"publication_names={publications}"):
        message = _Message(data)
        kind = message.read(1)
        if kind == b"R":
            oid = message.number("I")
            relations[oid] = message.relation()
        elif kind == b"T":
            count, _ = message.number("i"), message.read(1)
            for _ in range(count):
                changes.append(("truncate", relations[message.number("I")][0], None, None))
        elif op := {b"I": "insert", b"U": "update", b"D": "delete"}.get(kind):
            table, names, key = relations[message.number("I")]
            rows = {mark: message.row(names) for mark in iter(lambda m=message: m.read(1), b"")}
            old, new = rows.get(b"O"), rows.get(b"N")
            if op != "insert" and old is None:
                old = {name: rows.get(b"K", new)[name] for name in key}
            elif op == "update":
                new = old | new
            changes.append((op, table, old, new))
    return changes
