from collections.abc import Callable
from datetime import datetime
from typing import Any, NewType, Protocol, TypeAlias

from pg_changelog.reader import Change
from pg_changelog.table import Table

_Reader = NewType("_Reader", object)
_Records = NewType("_Records", object)
_Relation: TypeAlias = tuple[int, str, str]
_Type: TypeAlias = tuple[int, str, int]
_Fill: TypeAlias = tuple[bool, str | None]
_Column: TypeAlias = tuple[int, str, int, _Fill, tuple[_Type, _Type, _Type]]
_Plan: TypeAlias = tuple[int, int, tuple[str, ...] | None]
_Batch: TypeAlias = tuple[bytes, int, int, int, int, int, _Records]

class _Handler(Protocol):
    def plan(self, description: bytes, lsn: int, seq: int, /) -> _Plan: ...
    def event(self, change: Change, /) -> None: ...

VERSION: str
CHANGELOG_DELTA_TYPES: int
CHANGELOG_NO_BEFORE_IMAGE: int
CHANGELOG_LEAVE_OUT: int
CL_AMBIGUOUS_UNIT: str

def describe(
    description: bytes, /
) -> tuple[
    tuple[_Relation, _Relation, _Relation],
    bool,
    str,
    tuple[_Column, ...],
    tuple[int, ...],
    tuple[int, ...],
]: ...
def diff(before: bytes, after: bytes, /) -> tuple[tuple[int, int, int, _Fill], ...]: ...
def new_reader(
    change_type: type[Change],
    table_of: Callable[[bytes], tuple[Table, tuple[str, ...]]],
    parsers: tuple[Callable[[str], Any] | None, ...],
    time_of: Callable[[int], datetime],
    /,
) -> _Reader: ...
def set_option(name: str, value: str, reader: _Reader, /) -> bool: ...
def add_input(path: bytes, is_log: bool, follow: bool, after: int, reader: _Reader, /) -> bool: ...
def subscribe(
    path: bytes, name: str, follow: bool, move: bool, after: int, reader: _Reader, /
) -> bool: ...
def acknowledge(lsn: int, reader: _Reader, /) -> bool: ...
def wait(timeout_ms: int, reader: _Reader, /) -> bool: ...
def next_change(reader: _Reader, /) -> Change | None: ...
def position(reader: _Reader, /) -> int: ...
def source_field(name: str, reader: _Reader, /) -> str | None: ...
def close(reader: _Reader, /) -> None: ...
def log_state(
    path: bytes, /
) -> tuple[
    int, int, int, str | None, str | None, bool, bool, str | None, str | None, str | None
]: ...
def records_schema(records: _Records, /) -> object: ...
def records_array(records: _Records, /) -> object: ...
def fills(plan: _Plan, description: bytes, /) -> _Batch: ...
def export_chunk(
    max_bytes: int, handler: _Handler, reader: _Reader, /
) -> tuple[list[_Batch], bool, bool]: ...
def export_stream(flags: int, reader: _Reader, /) -> object: ...
def list_entries(text: str, /) -> list[tuple[str, str | None, str, bool]]: ...
def list_covers(text: str, schema: str, name: str, /) -> bool: ...
def parse_duration(text: str, /) -> int:
    """In microseconds."""

def parse_point(text: str, /) -> tuple[int, int] | int | None:
    """An LSN and a seq, microseconds since 2000-01-01 UTC, or None for `latest`."""
