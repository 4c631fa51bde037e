"""Turns a body of changes into a list of them, in order."""

from dataclasses import dataclass, field

import msgpack

from .envelope import Refused
from .vectors import ABSENT, BIGINT, BYTEA, cells, integers

OPERATIONS = ["insert", "update", "delete", "snapshot", "truncate", "message", "ddl"]


@dataclass
class Change:
    op: str
    old_row: int
    table: dict | None
    # The known cells, by column index.
    before: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)
    changed: list[int] = field(default_factory=list)
    # What follows the row count in a truncate, message or ddl batch.
    details: list = field(default_factory=list)
    # The table as a ddl change leaves it.
    afterwards: dict | None = None


def _images(vectors: list, rows: int, table: dict) -> list[dict]:
    images: list[dict] = [{} for _ in range(rows)]
    for index, vector in enumerate(vectors):
        for image, cell in zip(
            images, cells(vector, rows, table["columns"][index][2]), strict=True
        ):
            if cell != ABSENT:
                image[index] = cell
    return images


def _bitmaps(vector: object, rows: int, columns: int) -> list[list[int]]:
    if columns <= 63:
        bitmaps = cells(vector, rows, BIGINT)
    else:
        bitmaps = [int.from_bytes(each, "little") for each in cells(vector, rows, BYTEA)]
    return [[index for index in range(columns) if bits >> index & 1] for bits in bitmaps]


def _batch(batch: list, tables: dict[int, dict]) -> list[Change]:
    ref, code, rows, *rest = batch
    if code & 15 >= len(OPERATIONS):
        raise Refused("an unknown operation")
    op, old_row = OPERATIONS[code & 15], code >> 4
    if ref is None:
        afterwards = tables[rest[4]] if op == "ddl" and len(rest) > 4 else None
        return [Change(op, old_row, None, details=rest, afterwards=afterwards)]
    table = tables[ref]
    if op == "truncate":
        return [Change(op, old_row, table, details=rest)]
    if op == "delete":
        befores = _images(rest[0] if rest else [], rows, table)
        return [Change(op, old_row, table, before) for before in befores]
    afters = _images(rest[0], rows, table)
    if op != "update":
        return [Change(op, old_row, table, after=after) for after in afters]

    bitmaps = _bitmaps(rest[1], rows, len(table["columns"]))
    befores = _images(rest[2] if len(rest) > 2 else [], rows, table)
    updates = []
    for before, after, changed in zip(befores, afters, bitmaps, strict=True):
        kept = {index: cell for index, cell in after.items() if index not in changed}
        updates.append(Change(op, old_row, table, kept | before, after, changed))
    return updates


def read_changes(body: bytes, tables: dict[int, dict]) -> list[Change]:
    """Also enters the body's descriptions into `tables`."""
    if not body:
        return []
    batches, order, described = [*msgpack.unpackb(body, strict_map_key=False), None, None][:3]
    tables.update(described or [])
    by_batch = [_batch(batch, tables) for batch in batches]
    if order is None:
        return [change for batch in by_batch for change in batch]
    queues = [iter(batch) for batch in by_batch]
    return [next(queues[index]) for index in integers(order, sum(map(len, by_batch)))]
