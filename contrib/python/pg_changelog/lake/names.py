"""Names of tables: as SQL and TOML spell them, and as folders."""

import json
import re
from typing import NamedTuple

BOOKKEEPING = "_pg_changelog"
"""The folder for what is ours in a place that users read. Engines skip names that begin with _."""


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
    """One path component, different for each name. Percent signs would not survive as URLs."""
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
