"""The golden files read the same in both decoders, and between them show the whole format."""

import json
from itertools import chain

import msgpack
import pytest

from format.stranger.changes import OPERATIONS
from format.stranger.envelope import Flag, Kind, Refused, crc32c, frames
from format.stranger.lines import json_lines
from format.stranger.transactions import transactions
from support.programs import ROOT, changelog

FILES = sorted((ROOT / "formats" / "golden").glob("*.bin"))
WHOLE_FILES = [file for file in FILES if file.stem != "cut-and-restarted"]


def name(file):
    return file.stem


@pytest.mark.parametrize("file", FILES, ids=name)
def test_changelog_cat(file):
    printed = changelog("cat", file, "--format", "jsonl", "--text").stdout
    assert printed.encode() == file.with_suffix(".jsonl").read_bytes()


@pytest.mark.parametrize("file", FILES, ids=name)
def test_second_decoder(file):
    expected = [json.loads(line) for line in file.with_suffix(".jsonl").read_bytes().splitlines()]
    assert expected
    assert json_lines(file.read_bytes()) == expected


@pytest.mark.parametrize("file", WHOLE_FILES, ids=name)
def test_stock_library_walks_the_file(file):
    data = file.read_bytes()
    unpacker = msgpack.Unpacker()
    unpacker.feed(data)
    assert [value.code for value in unpacker if value != 10] == [67 for _ in frames(data)]
    assert unpacker.tell() == len(data)


def test_check_value_of_the_specification():
    assert crc32c(b"123456789") == 0xE3069283


@pytest.mark.parametrize("place", [0, 1, 4, 5, 8, 20])
def test_both_decoders_give_the_offset_of_damage(place):
    data = bytearray((ROOT / "formats" / "golden" / "cells.bin").read_bytes())
    offset = list(frames(bytes(data)))[2].offset
    data[offset + place] ^= 0x10
    with pytest.raises(Refused, match=f"offset {offset}$"):
        json_lines(bytes(data))
    assert str(offset) in changelog("cat", "-", stdin=bytes(data), status=1).stderr


def integer_forms(vector):
    match vector:
        case int():
            yield "constant integers"
        case [0, _, _, width, _]:
            yield from ["byte planes"] * (width >= 8) + ["packed bits"] * (width % 8 > 0)
        case [form, *_]:
            yield {1: "deltas", 2: "dictionary of integers"}[form]


def vector_forms(vector):
    match vector:
        case [0, _]:
            yield "one wrapped cell"
        case [0, *_]:
            yield "a cell per row"
        case [1, tags, strings, *lanes]:
            yield f"{len(lanes)} lanes"
            if strings:
                yield "dictionary of strings" if len(strings) == 4 else "joined strings"
            yield from chain.from_iterable(map(integer_forms, [tags, *lanes]))
        case [2, *_]:
            yield "decimal floats"
        case _:
            yield "one cell"


def test_files_show_every_part_of_the_format():
    contents = [file.read_bytes() for file in FILES]
    all_frames = [frame for data in contents for frame in frames(data)]
    assert {frame.kind for frame in all_frames} >= set(Kind)
    assert all(any(flag in frame.flags for frame in all_frames) for flag in Flag)
    rollbacks = [frame.head[1] for frame in all_frames if frame.kind == Kind.ROLLBACK]
    assert {kept is None for kept in rollbacks} == {True, False}

    changes = [change for data in contents for txn in transactions(data) for change in txn.changes]
    assert {change.op for change in changes} == set(OPERATIONS)
    assert {(each.op, each.old_row) for each in changes} >= {
        (op, old_row) for op in ("update", "delete") for old_row in range(3)
    }
    assert {each.table["columns"][i][2] for each in changes for i in each.after} == set(range(17))

    bodies = [
        msgpack.unpackb(frame.body)
        for frame in all_frames
        if frame.body and frame.kind not in (Kind.START, Kind.PIECE, Kind.TABLES)
    ]
    assert any(len(body) > 1 and body[1] is not None for body in bodies), "an order vector"
    afters = [
        batch[3] for body in bodies for batch in body[0] if batch[1] & 15 < 2 and batch[2] > 1
    ]
    assert {form for after in afters for vector in after for form in vector_forms(vector)} == {
        *("one cell", "one wrapped cell", "a cell per row", "decimal floats"),
        *("0 lanes", "1 lanes", "2 lanes", "3 lanes", "joined strings", "dictionary of strings"),
        *("constant integers", "byte planes", "packed bits", "deltas", "dictionary of integers"),
    }
