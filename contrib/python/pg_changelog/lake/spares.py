"""The targets of tables whose own was taken by another table: `TARGET__2`, then `TARGET__3`."""

from collections.abc import Iterable
from typing import Any

from pg_changelog.lake.names import Name


class Spares:
    """The first table keeps a target. The others' numbers are stored, and so never change."""

    def __init__(self, stored: Iterable[list[Any]] = ()) -> None:
        self._numbers = {(folder, Name(*name)): number for folder, name, number in stored}

    def to_json(self) -> list[list[Any]]:
        return [[folder, name, number] for (folder, name), number in sorted(self._numbers.items())]

    def suffix(self, folder: str, name: Name) -> str:
        """`folder` is the target that the configuration gives the table."""
        number = self._numbers.get((folder, name))
        return f"__{number}" if number else ""

    def give_next(self, folder: str, name: Name) -> None:
        given = (number for (each, _), number in self._numbers.items() if each == folder)
        self._numbers[folder, name] = max(given, default=1) + 1
