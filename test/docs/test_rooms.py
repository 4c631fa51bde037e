"""The source keeps to the table of rooms in docs/architecture.md."""

import re

import pytest

from support.programs import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
ROWS = re.findall(r"^\| `src/([\w/]+)/` \|[^|]*\|([^|]*)\|$", PAGE, re.MULTILINE)
MAY_USE = {room: set(re.findall(r"`([\w/]+)`", uses)) for room, uses in ROWS}

# The headers of other projects that only one room may include.
OWNERS = {"postgres.h": "plugin", "libpq-fe.h": "server", "sqlite3.h": "state"}
PRINTING = re.compile(r"\b(printf|puts|putchar|perror)\(|\b(stdout|stderr|STD(OUT|ERR)_FILENO)\b")


def room_of(path):
    return max((room for room in MAY_USE if path.startswith(room + "/")), key=len, default=None)


def includes(file):
    return re.findall(r'^#\s*include ["<](.+)[">]', file.read_text(), re.MULTILINE)


def files_of(room):
    files = (ROOT / "src").rglob("*.[ch]")
    return [file for file in files if room_of(str(file.relative_to(ROOT / "src"))) == room]


def test_every_file_is_in_a_room():
    assert MAY_USE and files_of(None) == []


@pytest.mark.parametrize("room", MAY_USE)
def test_a_room_uses_only_what_it_may(room):
    files = files_of(room)
    assert files
    for file in files:
        for header in includes(file):
            used = room_of(header) if (ROOT / "src" / header).exists() else None
            assert used in {None, room, *MAY_USE[room]}, f"{file} includes {header}"
            assert OWNERS.get(header, room) == room, f"{file} includes {header}"
            assert ".." not in header, f"{file} includes {header}"
        assert room == "cli" or not PRINTING.search(file.read_text()), f"{file} prints"


def test_rooms_use_only_earlier_rooms():
    for index, (room, uses) in enumerate(MAY_USE.items()):
        assert uses <= set(list(MAY_USE)[:index]), room


def test_nothing_else_uses_the_command():
    for file in (ROOT / "contrib").rglob("*.[ch]"):
        assert "cli" not in map(room_of, includes(file)), file
    for file in (ROOT / "contrib").rglob("*.mk"):
        assert "src/cli" not in file.read_text(), file


def test_the_files_that_the_page_names_exist():
    for cell in re.findall(r"^\| (`[^|]*\.(?:c|py)`[^|]*) \|", PAGE, re.MULTILINE):
        first, *others = re.findall(r"`([^`]+)`", cell)
        folder = (ROOT / first).parent
        for path in (ROOT / first, *(folder / name for name in others)):
            assert path.exists(), path
