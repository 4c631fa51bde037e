"""Splits a stream into frames, and steps over those that were cut off."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from itertools import takewhile
from typing import Any

import lz4.block
import msgpack

SIGNATURE = b"\xc1pgclog\x1a"
LENGTH_BYTES = {0xC7: 1, 0xC8: 2, 0xC9: 4}
# How a START frame begins. None is any byte.
START_PATTERN = [0xC9, 0, *[None] * 3, 0x43, None, 0, *[None] * 6, 0xC4, 8, *SIGNATURE]


class Kind(IntEnum):
    START = 0
    COMMIT = 1
    PART = 2
    STREAM = 3
    ROLLBACK = 4
    PREPARE = 5
    COMMIT_PREPARED = 6
    PIECE = 7
    TABLES = 8
    BLOCK = 9


class Flag(IntFlag):
    LZ4 = 0x10
    ESCAPED = 0x20
    DESCRIBES = 0x40
    STANDALONE = 0x80


class Refused(Exception):
    """The input is damaged, incomplete or too new."""


@dataclass
class Frame:
    offset: int
    size: int
    kind: int
    flags: Flag
    head: Any
    body: bytes


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def _take_value(data: bytes) -> tuple[Any, bytes]:
    unpacker = msgpack.Unpacker(strict_map_key=False)
    unpacker.feed(data)
    value = unpacker.unpack()
    return value, data[unpacker.tell() :]


def _open(data: bytes, at: int) -> tuple[Frame | None, int]:
    """The frame at this offset, if it is whole and valid, and where its extent ends."""
    width = LENGTH_BYTES.get(data[at])
    if width is None:
        return None, at
    check = at + width + 4
    header = data[at:check]
    if data[check : check + 2] != (crc32c(header) & 0xFFFF).to_bytes(2, "big"):
        return None, check + 2
    if header[-3:-1] != b"C\x01":
        raise Refused(f"another marker or version at offset {at}")
    end = at + width + 2 + int.from_bytes(header[1:-3], "big")
    payload = data[check + 6 : end]
    if end > len(data) or data[check + 2 : check + 6] != crc32c(header + payload).to_bytes(
        4, "big"
    ):
        return None, end

    flags = Flag(header[-1] & 0xF0)
    if Flag.ESCAPED in flags:
        payload = payload.replace(SIGNATURE[:7] + b"\0", SIGNATURE[:7])
    head, body = _take_value(payload)
    if Flag.LZ4 in flags:
        size, block = _take_value(body)
        body = lz4.block.decompress(block, uncompressed_size=size)
    return Frame(at, end - at, header[-1] & 0x0F, flags, head, body), end


def _resemblance(data: bytes, at: int) -> int:
    """How many bytes from this offset on look like the beginning of a START frame."""
    pairs = zip(START_PATTERN, data[at : at + len(START_PATTERN)], strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] in (None, pair[1]), pairs))


def _resume(data: bytes, at: int, end: int) -> int | None:
    """Where reading goes on, given the part at..end of a bad extent. None means damage."""
    while at < min(end, len(data)):
        matched = _resemblance(data, at)
        if matched == len(START_PATTERN):
            return at
        end = max(end, at + matched + 1)
        at += 1
    return len(data) if end > len(data) else None


def frames(data: bytes) -> Iterator[Frame]:
    at = 0
    while at < len(data):
        if data[at] == 0x0A:
            at += 1
            continue
        frame, end = _open(data, at)
        if frame:
            yield frame
            at = end
        elif resumed := _resume(data, at + 1, end) or _resume(data, max(at - 4, 0), at):
            at = resumed
        else:
            raise Refused(f"damage at offset {at}")
