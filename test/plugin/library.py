"""libchangelog through ctypes, for the parts of its API that `changelog cat` does not show."""

import ctypes
import functools
import json
from collections.abc import Iterator
from ctypes import byref, c_char, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass

from support.programs import BUILD

OUTCOMES = ["committed", "in progress", "prepared", "rolled back", "aborted"]
DIFFERENCES = ["replaced", "table renamed", "key", "dropped", "renamed", "retyped", "added"]
LEAF = 1
UNKNOWN = "<unknown>"


class _View(ctypes.Structure):
    """A changelog_value or a changelog_change."""

    _fields_ = [("owner", c_void_p), ("row", c_size_t)]


class _Difference(ctypes.Structure):
    _fields_ = [("kind", c_int), ("before", c_void_p), ("after", c_void_p), ("fill", _View)]


class _Error(ctypes.Structure):
    _fields_ = [("code", c_int), ("at", c_uint64), ("text", c_char * 1024), ("hint", c_char * 512)]


SIGNATURES = {
    "reader_new": [c_void_p],
    "reader_free": [None, c_void_p],
    "reader_set": [c_int, c_void_p, c_char_p, c_char_p, c_void_p],
    "reader_feed": [c_int, c_void_p, c_char_p, c_size_t, c_void_p],
    "reader_next": [c_int, c_void_p, c_void_p, c_void_p],
    "reader_next_change": [c_int, c_void_p, c_void_p, c_void_p],
    "reader_confirmable": [c_uint64, c_void_p, c_uint64],
    "transaction_outcome": [c_int, c_void_p],
    "transaction_xid": [c_uint32, c_void_p],
    "transaction_kept": [c_uint64, c_void_p],
    "change_table": [c_void_p, _View],
    "change_json": [c_size_t, _View, c_uint, c_char_p, c_size_t],
    "value_json": [c_size_t, _View, c_uint, c_char_p, c_size_t],
    "table_id": [c_uint32, c_void_p, c_int],
    "table_retain": [c_void_p, c_void_p],
    "table_release": [None, c_void_p],
    "table_diff": [c_size_t, c_void_p, c_void_p, c_void_p, c_size_t],
    "column_name": [c_char_p, c_void_p],
}


@functools.cache
def _function(name):
    function = ctypes.CDLL(str(BUILD / "libchangelog.so"))[f"changelog_{name}"]
    function.restype, *function.argtypes = SIGNATURES[name]
    return function


def _call(name, *args):
    return _function(name)(*args)


def _json(name, view):
    text = ctypes.create_string_buffer(_call(name, view, 1, None, 0) + 1)
    _call(name, view, 1, text, len(text))
    return json.loads(text.value) if text.value else UNKNOWN


def _describe(difference):
    names = [
        column and _call("column_name", column).decode()
        for column in (difference.before, difference.after)
    ]
    kind = DIFFERENCES[difference.kind]
    return kind, *names, _json("value_json", difference.fill) if kind == "added" else None


@dataclass
class Change:
    line: dict
    table_id: int | None
    # Since the table's previous change: (kind, old column name, new column name, fill value).
    differences: list[tuple]


@dataclass
class Delivery:
    outcome: str
    xid: int
    kept: int
    changes: list[Change]


class Reader:
    """Descriptions are matched up by the id of their leaf or, failing that, by name."""

    def __init__(self, data=b"", **options):
        self._reader, self._error = _call("reader_new"), _Error()
        self._by_id, self._by_name, self._retained = {}, {}, []
        for name, value in options.items():
            self._try("reader_set", name.replace("_", "-").encode(), str(value).encode())
        self.feed(data)

    def __del__(self):
        for table in self._retained:
            _call("table_release", table)
        _call("reader_free", self._reader)

    def feed(self, data):
        self._try("reader_feed", data, len(data))

    def confirmable(self, keepalive_lsn):
        return _call("reader_confirmable", self._reader, keepalive_lsn)

    def deliveries(self) -> Iterator[Delivery]:
        """All that the input so far allows."""
        transaction, view = c_void_p(), _View()
        while self._try("reader_next", byref(transaction)):
            changes = []
            while self._try("reader_next_change", byref(view)):
                changes.append(self._change(view))
            outcome, xid, kept = (
                _call(f"transaction_{name}", transaction) for name in ("outcome", "xid", "kept")
            )
            yield Delivery(OUTCOMES[outcome], xid, kept, changes)

    def changes(self) -> list[Change]:
        return [change for delivery in self.deliveries() for change in delivery.changes]

    def _try(self, name, *args):
        status = _call(name, self._reader, *args, byref(self._error))
        if status < 0:
            raise RuntimeError(self._error.text.decode())
        return status == 0

    def _change(self, view):
        line, table = _json("change_json", view), _call("change_table", view)
        if not table:
            return Change(line, None, [])
        table_id, leaf = _call("table_id", table, LEAF), line.get("partition", line)
        name = leaf["schema"], leaf["table"]
        earlier = self._by_id.get(table_id) or self._by_name.get(name) or table
        found = (_Difference * 64)()
        count = _call("table_diff", earlier, table, found, len(found))
        if self._by_id.get(table_id) != table:
            self._retained.append(_call("table_retain", table))
            self._by_id[table_id] = self._by_name[name] = table
        return Change(line, table_id, [_describe(each) for each in found[:count]])
