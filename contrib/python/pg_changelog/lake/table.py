"""What Delta and Iceberg tables share: Parquet files, a schema, and the last LSN written.

PyArrow writes the data files, and the format's library only commits them. So one commit can hold
any amount of data in bounded memory, nothing is cast on the way, and only safe columns get bounds.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pg_changelog.lake import parquet
from pg_changelog.lake.errors import Conflict
from pg_changelog.lake.parquet import Footer
from pg_changelog.lake.rows import GROUP_BYTES, conform, groups

COMMIT_COLUMNS = ("_commit_version", "_commit_timestamp")

_WRITE_BATCH_ROWS = 16384

Origins = Mapping[str, str]
"""For each column of a new schema that continues one of the old schema, that one's name."""


class DataFile(NamedTuple):
    name: str
    size: int
    rows: int
    statistics: Mapping[str, Any]
    """Has keys such as `min._commit_version`. Another program's files may lack them."""

    def may_hold(self, first_lsn: int, last_lsn: int) -> bool:
        low, high = (self.statistics.get(f"{end}._commit_version") for end in ("min", "max"))
        return low is None or high is None or (low <= last_lsn and high >= first_lsn)


class Written(NamedTuple):
    """What one commit brought."""

    rows: int
    size: int


class Limits(NamedTuple):
    """A data file ends with the row group that reaches one of these."""

    size: float = 128 << 20
    rows: float = math.inf
    memory: float = math.inf
    """The bytes that its rows take as Arrow."""

    def fill(self, size: int, rows: int, memory: int) -> float:
        return max(size / self.size, rows / self.rows, memory / self.memory)


LARGE_FILES = Limits()


class LakeTable(ABC):
    """A commit raises Conflict if anyone else has committed since this object last looked."""

    url: str
    lsn: int
    """Is also 0 if the table has lost its marker. The caller then derives it from rows."""
    schema: pa.Schema
    """After `stage`, it is ahead of what other programs see."""
    _decimals_as_integers = False

    def __init__(self, url: str) -> None:
        self.url = url
        self._footers: dict[str, Footer] = {}

    @property
    @abstractmethod
    def version(self) -> object:
        """Changes with every commit."""

    @abstractmethod
    def files(self) -> list[DataFile]: ...

    @abstractmethod
    def get_property(self, name: str) -> str | None: ...

    @abstractmethod
    def set_property(self, name: str, value: str) -> None: ...

    @abstractmethod
    def require_writable(self) -> None:
        """Refuses a table to which another program has given a feature that we would break."""

    @abstractmethod
    def keeps_files(self, schema: pa.Schema, origins: Origins) -> bool:
        """Whether the data files, as they are, would be right under this schema."""

    def stage(self, schema: pa.Schema, origins: Origins) -> None:
        """Files are read and written with this schema from now on. The next commit publishes it."""
        self.schema = schema
        self._footers.clear()

    @abstractmethod
    def commit(
        self,
        added: Sequence[DataFile],
        removed: Sequence[DataFile] = (),
        *,
        lsn: int | None = None,
        changes_data: bool = True,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        """`properties` are set with the files, or just before them."""

    @abstractmethod
    def vacuum(self) -> None:
        """Deletes the files that are no longer needed, once they are old enough."""

    @abstractmethod
    def is_latest(self) -> bool: ...

    @property
    def is_append_only(self) -> bool:
        return False

    @abstractmethod
    def _input(self, name: str) -> pa.NativeFile: ...

    @abstractmethod
    def _new_file(self) -> AbstractContextManager[tuple[str, pa.NativeFile]]:
        """Gives a name and a stream. The file is durable afterwards."""

    @property
    def _file_schema(self) -> pa.Schema:
        return self.schema

    def _names_in(self, file: pq.ParquetFile) -> dict[str, str]:
        """Maps the names of the table's columns to those that the file has for them."""
        return {name: name for name in file.schema_arrow.names}

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        try:
            source = self._input(name)
        except FileNotFoundError as error:
            if self.is_latest():
                raise
            raise Conflict(self.url) from error
        # Spark writes timestamps as INT96, which in nanoseconds would end with the year 2262.
        with source, pq.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
            yield file

    def scan(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        return self.read(self.files(), schema)

    def read(self, files: Iterable[DataFile], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Reads one row group at a time. A dataset would use memory by reading far ahead."""
        for each in files:
            with self._open(each.name) as file:
                own = self._names_in(file)
                wanted = [name for name in schema.names if name in own]
                stored = [own[name] for name in wanted]
                for number in range(file.num_row_groups):
                    group = file.metadata.row_group(number)
                    count = group.num_rows // (group.total_byte_size // (2 * GROUP_BYTES) + 1) + 1
                    # Parquet takes a dot in a name for a path, which can only select too much.
                    for batch in file.iter_batches(count, [number], stored, use_threads=False):
                        yield conform(batch.select(stored).rename_columns(wanted), schema)
                    # Arrow's allocator would otherwise hold on to several freed row groups.
                    pa.default_memory_pool().release_unused()

    def footer(self, file: DataFile, columns: Sequence[str]) -> Footer:
        known = self._footers.get(file.name)
        if not known or not known.bounds.keys() >= set(columns):
            wanted = {*columns, *(known.bounds if known else ())}
            with self._open(file.name) as opened:
                own = self._names_in(opened)
                known = parquet.read_footer(opened, {name: own.get(name) for name in wanted})
            self._footers[file.name] = known
        return known

    def _forget(self, removed: Iterable[DataFile]) -> None:
        for file in removed:
            self._footers.pop(file.name, None)

    def greatest(self, column: str) -> Any:
        """Returns the column's greatest value, or None if it has none."""
        highs, schema = [], pa.schema([self.schema.field(column)])
        for file in self.files():
            if bounds := self.footer(file, [column]).bounds[column]:
                highs.append(bounds.high)
            else:
                highs += [pc.max(batch[0]).as_py() for batch in self.read([file], schema)]
        return max(filter(None, highs), default=None)

    def write(
        self,
        batches: Iterable[pa.RecordBatch],
        limits: Limits = LARGE_FILES,
        key: Sequence[str] = (),
    ) -> list[DataFile]:
        """Writes data files. They are not part of the table until they are committed.

        Readers can skip files by the columns of `key` that are integers.
        """
        schema = self._file_schema
        integers = (name for name in key if pa.types.is_integer(schema.field(name).type))
        bounded = [*COMMIT_COLUMNS, *integers]
        row_groups = groups((conform(batch, schema) for batch in batches), limits.rows / 8)
        return [self._write_file(first, row_groups, limits, bounded) for first in row_groups]

    def _write_file(
        self, first: pa.Table, rest: Iterator[pa.Table], limits: Limits, bounded: Sequence[str]
    ) -> DataFile:
        rows, memory, extremes = 0, 0, []
        with self._new_file() as (name, sink):
            with pq.ParquetWriter(
                sink,
                first.schema,
                compression="zstd",
                use_dictionary=parquet.repetitive_columns(first),
                write_statistics=parquet.bounded_columns(first.schema),
                write_batch_size=_WRITE_BATCH_ROWS,
                store_decimal_as_integer=self._decimals_as_integers,
            ) as writer:
                group: pa.Table | None = first
                while group is not None:
                    writer.write_table(group)
                    rows, memory = rows + group.num_rows, memory + group.nbytes
                    extremes.append({c: pc.min_max(group[c]).as_py() for c in bounded})
                    group = next(rest, None) if limits.fill(sink.tell(), rows, memory) < 1 else None
                writer.add_key_value_metadata({parquet.MEMORY: str(memory)})
            size = sink.tell()
        return DataFile(name, size, rows, _statistics(bounded, extremes))


class Place(NamedTuple):
    """Where a table is, or is to be."""

    url: str
    folder: str
    """Tells it from the lake's other tables. For Delta it is the path within the storage."""
    open: Callable[[], LakeTable | None]
    create: Callable[[pa.Schema, Mapping[str, str]], LakeTable]
    """Takes the schema and the properties."""
    renames_columns: bool = False
    """Whether files know their columns by id, so that a column can be renamed in place."""


def _statistics(
    columns: Sequence[str], extremes: Sequence[Mapping[str, Mapping[str, Any]]]
) -> dict[str, Any]:
    statistics = {}
    for column in columns:
        for end, pick in (("min", min), ("max", max)):
            values = [each[column][end] for each in extremes if each[column][end] is not None]
            if values:
                statistics[f"{end}.{column}"] = pick(values)
    return statistics
