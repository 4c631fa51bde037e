"""Which table each leaf's rows belong to, and whether the leaf is known to be empty."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from pg_changelog.lake.names import Position


class LeafState(NamedTuple):
    position: Position
    table_id: int
    is_empty: bool


class Leaves:
    """States are looked up by position, so they may be stored ahead of where reading resumes."""

    def __init__(self, stored: Iterable[list[Any]]) -> None:
        self._states: dict[int, list[LeafState]] = defaultdict(list)
        for leaf, position, table_id, is_empty in stored:
            self._states[leaf].append(LeafState(tuple(position), table_id, is_empty))

    def to_json(self, lsn: int) -> list[list[Any]]:
        """Forgets the states that were replaced by `lsn`."""
        for states in self._states.values():
            del states[: max(bisect.bisect_left(states, ((lsn + 1, 0),)) - 1, 0)]
        return [[leaf, *state] for leaf, states in self._states.items() for state in states]

    def before(self, leaf: int, position: Position) -> LeafState | None:
        index = bisect.bisect_left(self._states[leaf], (position,))
        return self._states[leaf][index - 1] if index else None

    def is_attached(self, table_id: int) -> bool:
        """Whether a table was last seen as a partition whose rows go under another's name."""
        states = self._states[table_id]
        return bool(states) and states[-1].table_id != table_id

    def record(self, leaf: int, state: LeafState) -> None:
        states = self._states[leaf]
        index = bisect.bisect(states, state)
        if not index or states[index - 1][1:] != state[1:]:
            states.insert(index, state)
