"""Where a history lacks rows, and the truncates that make up for that."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.names import Position


class Gap(NamedTuple):
    """From `position` on, rows may be missing until `part` or the whole table is next emptied."""

    position: Position
    cause: str
    part: int | None = None
    """A `_partition_id`, or None for all."""


class Truncates:
    """Those in a range of a history."""

    COLUMNS = ("_change_type", "_partition_id")

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self.last: dict[int | None, Position] = {}
        """By `_partition_id`."""
        self.lsns: set[int] = set()
        self.whole_lsns: set[int] = set()
        """Those of `lsns` in which the whole table was emptied."""
        for batch in batches:
            for row in batch.filter(pc.equal(batch["_change_type"], "TRUNCATE")).to_pylist():
                part, position = row["_partition_id"], (row["_commit_version"], row["_sequence"])
                self.last[part] = max(self.last.get(part, position), position)
                self.lsns.add(position[0])
                if part is None:
                    self.whole_lsns.add(position[0])

    def close(self, gap: Gap) -> bool:
        return any(self.last.get(part, gap.position) > gap.position for part in (None, gap.part))

    def since(self, first: Position) -> pa.Table:
        """Returns the last of each part, if it is at or after a position."""
        found = [
            {"part": part, "version": position[0], "seq": position[1]}
            for part, position in self.last.items()
            if position >= first
        ]
        return pa.Table.from_pylist(
            found, pa.schema(dict.fromkeys(("part", "version", "seq"), pa.int64()))
        )
