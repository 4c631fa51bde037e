"""Positions of changes, and names of tables as SQL, TOML and folders spell them."""

import json
import re
from typing import NamedTuple

Position = tuple[int, int]
"""A change's end LSN, and its index in the transaction."""

BOOKKEEPING = "_pg_changelog"
"""The folder of the lake's own records. Query engines skip names that begin with _."""

ICEBERG_RESERVED = (
    "_file",
    "_pos",
    "_deleted",
    "_spec_id",
    "_partition",
    "_row_id",
    "_last_updated_sequence_number",
)
"""Spark refuses to read a column of such a name from an Iceberg table."""
ICEBERG_ROW_ID = "_lake_row_id"


class Name(NamedTuple):
    schema: str
    table: str

    def __str__(self) -> str:
        return ".".join(
            part if re.fullmatch(r"[a-z_][a-z0-9_$]*", part) else quote(part) for part in self
        )

    @property
    def section(self) -> str:
        """The table's section in the configuration, as TOML spells it."""
        return ".".join(["table", *map(toml_key, self)])


def quote(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)


def folder_name(name: str) -> str:
    """Makes a path component that is unique to the name. It escapes with ~, as URLs decode %."""
    escaped = re.sub(r"[^\w$-]", lambda match: _escape(match[0]), name)
    return _escape("_") + escaped[1:] if escaped in (BOOKKEEPING, "_delta_log") else escaped


def _escape(character: str) -> str:
    return "".join(f"~{byte:02X}" for byte in character.encode(errors="surrogateescape"))


def free_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, or else `wanted__2` and so on. Delta ignores case, so `taken` is in lower case."""
    name, number = wanted, 1
    while name.lower() in taken:
        number += 1
        name = f"{wanted}__{number}"
    return name
