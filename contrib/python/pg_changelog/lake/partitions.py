"""The names of each table's partitions and root over time, which table lists can also match."""

import bisect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from pg_changelog import Relation, Table
from pg_changelog.lake.names import Name, Position

Wants = Callable[..., bool]
"""Whether an output takes a table, given the names of the table, its leaf and its root."""

Parts = frozenset[int | None]
"""Values of `_partition_id`."""

_END = (1 << 64, 0)


def name_of(table: Table | Relation) -> Name:
    return Name(table.schema, table.name)


def _part_of(table: Table) -> int | None:
    return None if table.leaf.id == table.id else table.leaf.id


class _Lineage(NamedTuple):
    """The names of a partition and its root from `position` on."""

    position: Position
    leaf: Name
    root: Name


class Partitions:
    """Lineages, by the name that changes are reported under and then by `_partition_id`."""

    def __init__(self, stored: Iterable[list[Any]] = ()) -> None:
        self._known: dict[Name, dict[int | None, list[_Lineage]]] = {}
        for name, part, position, leaf, root in stored:
            self._add(Name(*name), part, _Lineage(tuple(position), Name(*leaf), Name(*root)))

    def to_json(self) -> list[list[Any]]:
        return [
            [name, part, *lineage]
            for name, parts in self._known.items()
            for part, lineages in parts.items()
            for lineage in lineages
        ]

    def record(self, table: Table, position: Position) -> None:
        name = name_of(table)
        if table.partitioned or table.root.id != table.id or name in self._known:
            self._add(
                name, _part_of(table), _Lineage(position, *map(name_of, (table.leaf, table.root)))
            )

    def _add(self, name: Name, part: int | None, lineage: _Lineage) -> None:
        lineages = self._known.setdefault(name, {}).setdefault(part, [])
        if not lineages or _at(lineages, lineage.position)[1:] != lineage[1:]:
            bisect.insort(lineages, lineage)

    @property
    def names(self) -> list[Name]:
        return list(self._known)

    def gathers_leaves(self, root: Name) -> bool:
        """Whether its partitions seem to be reported under its name, and not under their own."""
        return root in self._known and not any(
            lineage.root == root != name
            for name, parts in self._known.items()
            for lineage in parts.get(None, [])
        )

    def lineages(self, name: Name) -> Iterator[tuple[Name, ...]]:
        """Yields each combination of table, leaf and root names that the table has had."""
        if name not in self._known:
            yield (name,)
        for lineages in self._known.get(name, {}).values():
            for _, leaf, root in lineages:
                yield from ((name, root), (name, leaf, root))

    def left_out(self, name: Name, wants: Wants, position: Position = _END) -> Parts:
        parts = self._known.get(name, {})
        return frozenset(part for part in parts if not wants(name, *_at(parts[part], position)[1:]))

    def becomes_wanted(self, table: Table, wants: Wants, position: Position) -> bool:
        """Whether a new name or root makes a partition wanted that was left out until here."""
        name = name_of(table)
        if not (lineages := self._known.get(name, {}).get(_part_of(table))):
            return False
        before, now = (_at(lineages, (position[0], position[1] - step)) for step in (1, 0))
        return wants(name, now.leaf, now.root) and not wants(name, before.leaf, before.root)

    def renamings(self, name: Name) -> list[Position]:
        parts = self._known.get(name, {}).values()
        return [lineage.position for lineages in parts for lineage in lineages[1:]]

    def were_all_left_out(self, name: Name, wants: Wants, first: Position, end: Position) -> bool:
        """Whether all changes from `first` to before `end` are known to be to unwanted leaves."""
        parts = self._known.get(name, {}).values()
        earlier = [each for lineages in parts for each in lineages if each.position < end]
        is_known = any(each.position <= first for each in earlier)
        return is_known and not any(wants(name, each.leaf, each.root) for each in earlier)


def _at(lineages: list[_Lineage], position: Position) -> _Lineage:
    return lineages[max(bisect.bisect(lineages, position, key=lambda each: each.position) - 1, 0)]
