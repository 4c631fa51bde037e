"""Finds the rows of an [auto_cdc] table that a range of changes may be for, and their files."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.parquet import Bounds, bounded_columns
from pg_changelog.lake.table import DataFile, LakeTable

ENDED = "__END_AT"

_MOST_COLUMNS = 8
_MOST_BYTES = 8 << 20
_PARTITION = "_partition_id"
_NAMING = ("_unknown_columns", "_rescued")


class _Values:
    """The values that a column has in the changes. If they are very many, only their range."""

    def __init__(self, type: pa.DataType) -> None:
        self._type = type
        self._parts: list[pa.Array] = []
        self._bytes = 0
        self._is_range = False
        self._has_nulls = False

    def add(self, values: pa.Array) -> None:
        self._has_nulls |= values.null_count > 0
        self._parts.append(values.drop_null().cast(self._type).unique())
        self._bytes += self._parts[-1].nbytes
        if self._bytes > _MOST_BYTES:
            self._is_range |= self._all().nbytes > _MOST_BYTES // 2
            if self._is_range:
                ends = pc.min_max(self._all())
                self._parts = [pa.array([ends["min"], ends["max"]], self._type)]
            self._bytes = self._all().nbytes

    def _all(self) -> pa.Array:
        if len(self._parts) != 1:
            self._parts = [pa.chunked_array(self._parts, self._type).unique()]
        return self._parts[0]

    def may_be_within(self, bounds: Bounds | None) -> bool:
        if not bounds or bounds.has_nulls:
            return True
        low, high, values = (*(pa.scalar(end, self._type) for end in bounds[:2]), self._all())
        above, below = pc.greater_equal(values, low), pc.less_equal(values, high)
        if self._is_range:
            return bool(pc.any(above).as_py() and pc.any(below).as_py())
        return bool(pc.any(pc.and_(above, below)).as_py())

    def match(self, column: pa.Array, is_partial: pa.Array) -> pa.Array:
        """A NULL may also be a value that is not known."""
        column = column.cast(self._type)
        if self._is_range:
            ends = pc.min_max(self._all())
            above, below = pc.greater_equal(column, ends["min"]), pc.less_equal(column, ends["max"])
            found = pc.and_(above, below).fill_null(False)
        else:
            found = pc.is_in(column, self._all())
        return pc.or_(found, pc.and_(column.is_null(), pc.or_(is_partial, self._has_nulls)))


class Touched:
    """It may find too many rows, since it looks at each column alone."""

    def __init__(self, table: LakeTable, key: pa.Schema, has_versions: bool) -> None:
        """`key` has columns in which a change equals its row, in types that hold both."""
        self._table = table
        usable = bounded_columns(key)[:_MOST_COLUMNS]
        self._values = {name: _Values(key.field(name).type) for name in usable}
        self._ended = [ENDED] if has_versions else []
        self._has_keys = False
        self._emptied = _Values(pa.int64())
        self._empties_partitions = False
        self.empties_table = False
        self.renames = False
        """Set this to find the rows that name a column in `_unknown_columns` or `_rescued`."""

    @property
    def columns(self) -> list[str]:
        return list(self._values)

    def add(self, changes: pa.RecordBatch, stored: Sequence[str], has_key: bool) -> None:
        """`stored` has the history's name for each of `columns`."""
        kinds = changes["_change_type"]
        is_truncate = pc.equal(kinds, "TRUNCATE")
        if len(parts := changes[_PARTITION].filter(is_truncate)):
            self.empties_table |= parts.null_count > 0
            self._empties_partitions = True
            self._emptied.add(parts)
        # Only with a key does an insert replace a row.
        idle = is_truncate if has_key else pc.or_(is_truncate, pc.equal(kinds, "INSERT"))
        if (changes := changes.filter(pc.invert(idle))).num_rows:
            self._has_keys = True
            for values, name in zip(self._values.values(), stored, strict=True):
                values.add(changes[name])

    def files(self) -> list[DataFile]:
        """Returns those that hold such a row. It reads only the columns that tell."""
        names = dict.fromkeys([*self._values, *self._ended, _PARTITION, *_NAMING])
        schema = pa.schema(map(self._table.schema.field, names))
        return [
            file
            for file in self._table.files()
            if self._may_be_in(file)
            and any(batch.num_rows for batch in self.among(self._table.read([file], schema)))
        ]

    def _may_be_in(self, file: DataFile) -> bool:
        bounds = self._table.footer(file, [*self._values, *self._ended, _PARTITION]).bounds
        if self.renames:
            return True
        if self._ended and (ended := bounds[ENDED]) and not ended.has_nulls:
            return False
        if self.empties_table or (
            self._empties_partitions and self._emptied.may_be_within(bounds[_PARTITION])
        ):
            return True
        return self._has_keys and all(v.may_be_within(bounds[n]) for n, v in self._values.items())

    def among(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            is_partial, is_rescued = (batch[name].is_valid() for name in _NAMING)
            found = pa.repeat(self._has_keys, batch.num_rows)
            for name, values in self._values.items():
                found = pc.and_(found, values.match(batch[name], is_partial))
            if self._empties_partitions:
                never = pa.repeat(False, batch.num_rows)
                found = pc.or_(found, self._emptied.match(batch[_PARTITION], never))
            found = pc.or_(found, self.empties_table)
            if self._ended:
                found = pc.and_(found, batch[ENDED].is_null())
            if self.renames:
                found = pc.or_(found, pc.or_(is_partial, is_rescued))
            yield batch.filter(found)
