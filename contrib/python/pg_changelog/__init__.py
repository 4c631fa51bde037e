"""Reads the files and logs of the pg_changelog output plugin, as changes or as Arrow."""

from pg_changelog._native import VERSION as __version__
from pg_changelog.arrow import HISTORY_COLUMNS, Batch, Chunk, Event, Exporter, History, Plan, fills
from pg_changelog.errors import Error, ErrorCode
from pg_changelog.lsn import format_lsn, parse_lsn
from pg_changelog.reader import Change, LogState, Reader, log_state
from pg_changelog.table import Column, Difference, Relation, Table, Type, Unknown

__all__ = [
    "HISTORY_COLUMNS",
    "Batch",
    "Change",
    "Chunk",
    "Column",
    "Difference",
    "Error",
    "ErrorCode",
    "Event",
    "Exporter",
    "History",
    "LogState",
    "Plan",
    "Reader",
    "Relation",
    "Table",
    "Type",
    "Unknown",
    "__version__",
    "fills",
    "format_lsn",
    "log_state",
    "parse_lsn",
]
