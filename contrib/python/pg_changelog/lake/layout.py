"""How the rows of an [auto_cdc] table are spread over files, so that a change rewrites few of them.

Current rows are in small files, in the order of their key. A changed row stays in its file, and a
new one goes into a new file. Closed versions have files of their own, which no change touches.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake import compaction, engine, rows
from pg_changelog.lake.large import LargeValues
from pg_changelog.lake.parquet import bounded_columns
from pg_changelog.lake.table import DataFile, LakeTable, Limits
from pg_changelog.lake.touched import ENDED

LIMITS = Limits(size=16 << 20, rows=200_000, memory=64 << 20)

# Both are multiples of LIMITS.
_SMALL = 1 / 8
_GROWN = 2

_MOST_LOOSE = 1 / 5
"""The share of the rows that may be in files whose keys overlap those of others."""


class Layout:
    def __init__(self, table: LakeTable, key: Sequence[str], has_versions: bool) -> None:
        self._table = table
        self._key = key
        self._ended = [ENDED] if has_versions else []

    def write(self, batches: Iterable[pa.RecordBatch]) -> list[DataFile]:
        """Takes the current rows in order, and then the closed versions."""
        parts = (part for batch in batches for part in self._split(batch) if part[1].num_rows)
        return [
            file
            for _, run in itertools.groupby(parts, lambda part: part[0])
            for file in self._table.write((batch for _, batch in run), LIMITS, self._key)
        ]

    def _split(self, batch: pa.RecordBatch) -> Iterator[tuple[bool, pa.RecordBatch]]:
        count = batch[ENDED].null_count if self._ended else batch.num_rows
        yield False, batch.slice(0, count)
        yield True, batch.slice(count)

    def rewrite(
        self, file: DataFile, gone: pa.Array, changed: Iterable[pa.RecordBatch]
    ) -> list[DataFile]:
        """Writes a file again, with the rows of `changed` for those whose `_row_id` is `gone`."""
        kept = (
            batch.filter(pc.invert(pc.is_in(batch["_row_id"], gone)))
            for batch in self._table.read([file], self._table.schema)
        )
        grown = Limits(*(limit * _GROWN for limit in LIMITS))
        return self._table.write(itertools.chain(kept, changed), grown, self._key)

    def compact(self) -> None:
        """Joins small files. Sorts all current rows if their files are too large or overlap."""
        current: list[DataFile] = []
        closed: list[DataFile] = []
        for file in self._table.files():
            bounds = self._table.footer(file, [*self._key[:1], *self._ended]).bounds
            is_closed = self._ended and (ended := bounds[ENDED]) and not ended.has_nulls
            (closed if is_closed else current).append(file)
        if self._is_in_disorder(current):
            self._sort(current)
        else:
            self._sort(compaction.to_join(filter(self._is_small, current)))
        self._sort(compaction.to_join(filter(self._is_small, closed)))

    def _fill(self, file: DataFile) -> float:
        footer = self._table.footer(file, ())
        return LIMITS.fill(file.size, footer.rows, footer.memory)

    def _is_small(self, file: DataFile) -> bool:
        return self._fill(file) < _SMALL

    def _is_in_disorder(self, current: Sequence[DataFile]) -> bool:
        """Files from other programs and older releases may be far larger than ours."""
        theirs = (file for file in current if not self._table.footer(file, ()).is_ours)
        if any(self._fill(file) > _GROWN for file in theirs):
            return True
        first = self._key[:1]
        if not first or not bounded_columns(pa.schema([self._table.schema.field(first[0])])):
            return False
        ranges = []
        for file in itertools.filterfalse(self._is_small, current):
            bounds = self._table.footer(file, first).bounds[first[0]]
            if bounds and not bounds.has_nulls:
                ranges.append((bounds.high, bounds.low, file.rows))
        loose, end = 0, None
        for high, low, count in sorted(ranges):
            if end is not None and low < end:
                loose += count
            else:
                end = high
        return loose > max(LIMITS.rows, _MOST_LOOSE * sum(file.rows for file in current))

    def _sort(self, files: Sequence[DataFile]) -> None:
        if not files:
            return
        schema = self._table.schema
        # Columns are numbered, since DuckDB would confuse names that differ only in case.
        numbers = {name: f"v{n}" for n, name in enumerate(schema.names)}
        order = [*(f"{numbers[n]} IS NOT NULL" for n in self._ended), *map(numbers.get, self._key)]
        numbered = list(numbers.values())
        large = LargeValues()
        with engine.connect() as connection:
            connection.from_arrow(schema.empty_table().rename_columns(numbered)).create("loose")
            for group in rows.groups(self._table.read(files, schema)):
                hidden = large.hide(group.rename_columns(numbered), numbered)
                connection.from_arrow(hidden).insert_into("loose")
            by = ", ".join(map(str, [*order, numbers["_row_id"]]))
            engine.execute(connection, f"CREATE TABLE sorted AS FROM loose ORDER BY {by}")
            batches = large.fetch(connection, "FROM sorted")
            written = self.write(batch.rename_columns(schema.names) for batch in batches)
        self._table.commit(written, files, changes_data=False)
