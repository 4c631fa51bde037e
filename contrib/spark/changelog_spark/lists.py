"""Lists of tables and columns.

The plugin's own code reads them, through the package pg-changelog. A name in its exact spelling
matches too, and needs no package.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence

from changelog_spark.bronze import TableName

try:
    from pg_changelog import _selection

    _HAS_PACKAGE = True
except ImportError:
    _HAS_PACKAGE = False

_INSTALL = "install the Python package pg-changelog on the driver"


def items(text: str) -> list[str]:
    """Cuts at the commas outside double quotes."""
    return list(filter(None, map(str.strip, re.findall(r'(?:"[^"]*"|[^,])+', text))))


def check_table(item: str) -> str:
    """Raises ValueError unless it is an entry of a list, or could be an exact `schema.table`."""
    if not _HAS_PACKAGE:
        if "." not in item or re.search('["*]', item):
            raise ValueError(f"to use {item}, {_INSTALL}; or write schema.table exactly")
        return item
    try:
        _selection.parse(re.sub(r"[\s().]", "_", item) if "." in item else item)
    except ValueError as error:
        raise ValueError(f"in {item}, {error}") from None
    return item


def covers(item: str, name: TableName) -> bool:
    if item == str(name) or not _HAS_PACKAGE:
        return item == str(name)
    try:
        return any(pattern.covers(name) for pattern in _selection.parse(item))
    except ValueError:
        return False


def wants(tables: Sequence[str] | None, name: TableName) -> bool:
    return not tables or any(covers(item, name) for item in tables)


def columns_named(written: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Raises ValueError with an entry that names none."""
    found = []
    for item in written:
        try:
            found += _selection.columns_named(item, columns) if _HAS_PACKAGE else [item]
        except ValueError:
            found.append(item)
    if missing := [name for name in found if name not in columns]:
        raise ValueError(", ".join(missing))
    return list(dict.fromkeys(found))


def unmatched(flag: str, tables: Iterable[str], known: Collection[TableName]) -> list[str]:
    """A warning for each entry that covers none of the known tables."""
    warnings = []
    for item in tables:
        if not any(covers(item, name) for name in known):
            nearest = difflib.get_close_matches(item, list(map(str, known)), 1, 0)
            hint = "".join(f"; the nearest name is {name}" for name in nearest)
            warnings.append(f"{item} in {flag} matches no table so far{hint}")
    return warnings
