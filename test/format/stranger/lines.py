"""Gives a stream's changes as `changelog cat --format jsonl --text` does."""

import base64
import datetime
import json
from typing import Any

from .changes import Change
from .text import cell_text
from .transactions import Transaction, transactions


def _string(value: str | bytes | None) -> Any:
    return {"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _name(name: str | bytes | None) -> str | None:
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else name


def _content(content: bytes) -> Any:
    try:
        return _string(content) if 0 in content else content.decode()
    except UnicodeDecodeError:
        return _string(content)


def _lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def _relation(relation: list) -> dict:
    return {"schema": _name(relation[1]), "table": _name(relation[2])}


def _transaction_fields(transaction: Transaction) -> dict:
    line: dict = {"lsn": _lsn(transaction.lsn), "xid": transaction.xid, "time": None}
    if transaction.time is not None:
        time = datetime.datetime(2000, 1, 1) + datetime.timedelta(microseconds=transaction.time)
        line["time"] = time.isoformat(timespec="microseconds") + "Z"
    extras = transaction.extras
    if "origin" in extras:
        line |= {
            "origin": _name(extras["origin"]),
            "origin_lsn": _lsn(extras.get("origin_lsn", 0)),
        }
    if "gid" in extras:
        line["gid"] = _name(extras["gid"])
    if "context" in extras:
        line["context"] = json.loads(extras["context"])
    return line


def _key(table: dict) -> list:
    return [_name(table["columns"][index][1]) for index in table["key"]]


def _column(column: list) -> dict:
    number, name, kind, _, fill, declared, *_ = column
    fields = {"id": number, "name": _name(name), "type": _name(declared[1])}
    return fields if fill is None else fields | {"fill": _string(cell_text(kind, fill))}


def _table_fields(change: Change, table: dict) -> dict:
    columns = table["columns"]
    line = _relation(table["table"]) | {"table_id": table["table"][0]}
    line["key"] = _key(table)
    if "leaf" in table:
        line["partition"] = _relation(table["leaf"])
    elif "root" in table:
        line["root"] = _relation(table["root"])

    def row(image: dict) -> dict:
        return {
            _name(columns[i][1]): _string(cell_text(columns[i][2], image[i])) for i in sorted(image)
        }

    if change.op in ("update", "delete"):
        line["exact"] = change.old_row == 2
    if change.old_row:
        line["before"] = row(change.before)
    if change.op in ("insert", "update", "snapshot"):
        line["after"] = row(change.after)
    if change.op == "update":
        line["changed"] = [_name(columns[index][1]) for index in change.changed]
    match change.details:
        case [_, str(reason), *_]:
            line["reason"] = reason
        case [flags, *_]:
            line |= {"cascade": bool(flags & 1), "restart_identity": bool(flags & 2)}
    return line


def _change_fields(change: Change, transaction: Transaction) -> dict:
    if change.table:
        return _table_fields(change, change.table)
    if change.op == "message":
        prefix, content, *_ = change.details
        inside = transaction.xid != 0
        return {"transactional": inside, "prefix": _string(prefix), "content": _content(content)}
    action, command, relation, partition = [*change.details, None][:4]
    line = _relation(relation) | {"table_id": relation[0], "action": action, "command": command}
    if partition:
        line["partition"] = _relation(partition)
    if table := change.afterwards:
        line |= {"key": _key(table), "columns": list(map(_column, table["columns"]))}
    return line


def json_lines(data: bytes) -> list[dict]:
    lines = []
    for transaction in transactions(data):
        shared = _transaction_fields(transaction)
        for seq, change in enumerate(transaction.changes):
            lines.append(
                {"op": change.op, "seq": seq} | shared | _change_fields(change, transaction)
            )
    return lines
