"""Expands vectors into one cell per row, spelled as a batch of one row would spell it."""

import struct
from typing import Any

from .envelope import Refused

ABSENT: list = []
BOOLEAN, BIGINT, REAL, DOUBLE, BYTEA = 1, 4, 5, 6, 9
NUMBER, NULL, MISSING, STR, BIN = range(5)


def _wrap(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _offsets(packed: bytes, width: int, count: int) -> list[int]:
    planes, rest = divmod(width, 8)
    offsets = []
    for row in range(count):
        low = int.from_bytes(packed[row : planes * count : count], "little")
        byte, bit = divmod(planes * count * 8 + row * rest, 8)
        high = int.from_bytes(packed[byte : byte + 2], "little") >> bit & (1 << rest) - 1
        offsets.append(high << planes * 8 | low)
    return offsets


def integers(vector: Any, count: int) -> list[int]:
    match vector:
        case int():
            return [vector] * count
        case [0, base, step, width, packed]:
            return [_wrap(base + step * offset) for offset in _offsets(packed, width, count)]
        case [1, first, deltas]:
            entries = [first]
            for delta in integers(deltas, count - 1):
                entries.append(_wrap(entries[-1] + delta))
            return entries
        case [2, size, entries, indexes]:
            dictionary = integers(entries, size)
            return [dictionary[index] for index in integers(indexes, count)]
    raise Refused("an unknown form of integer vector")


def _strings(strings: Any, count: int) -> list[bytes]:
    match strings:
        case None:
            return []
        case [lengths, joined]:
            found, at = [], 0
            for length in integers(lengths, count):
                found.append(joined[at : at + length])
                at += length
            return found
        case [lengths, joined, size, indexes]:
            dictionary = _strings([lengths, joined], size)
            return [dictionary[index] for index in integers(indexes, count)]
    raise Refused("an unknown form of strings")


def _number(kind: int, lanes: tuple[int, ...]) -> Any:
    if kind == BOOLEAN:
        return bool(lanes[0])
    if kind == REAL:
        return struct.unpack("<f", struct.pack("<I", lanes[0]))[0]
    if kind == DOUBLE:
        return struct.unpack("<d", struct.pack("<q", lanes[0]))[0]
    return lanes[0] if len(lanes) == 1 else list(lanes)


def _merge(tags: list[int], numbers: list, strings: list[bytes]) -> list:
    next_number, next_string = iter(numbers).__next__, iter(strings).__next__
    take = {
        NUMBER: next_number,
        NULL: lambda: None,
        MISSING: lambda: ABSENT,
        STR: lambda: next_string().decode(),
        BIN: next_string,
    }
    return [take[tag]() for tag in tags]


def cells(vector: Any, rows: int, kind: int) -> list:
    if rows == 1 or not isinstance(vector, list) or not vector:
        return [vector] * rows
    match vector:
        case [0, cell]:
            return [cell] * rows
        case [0, *each]:
            return each
        case [1, tags, strings, *lanes]:
            tags = integers(tags, rows)
            by_row = zip(*(integers(lane, tags.count(NUMBER)) for lane in lanes), strict=True)
            numbers = [_number(kind, row) for row in by_row]
            return _merge(tags, numbers, _strings(strings, tags.count(STR) + tags.count(BIN)))
        case [2, tags, exponent, scaled]:
            tags = integers(tags, rows)
            numbers = [
                float(each) / 10.0**exponent for each in integers(scaled, tags.count(NUMBER))
            ]
            if kind == REAL:
                numbers = [struct.unpack("f", struct.pack("f", each))[0] for each in numbers]
            return _merge(tags, numbers, [])
    raise Refused("an unknown form of vector")
