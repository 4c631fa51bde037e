"""Record batches in history form: the added columns, positions, and the rows that sync makes."""

import math
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.names import Position

LAST_SEQ = (1 << 63) - 1

OWN = pa.schema(
    {
        "_change_type": pa.string(),
        "_commit_timestamp": pa.timestamp("us", "UTC"),
        "_commit_version": pa.int64(),
        "_sequence": pa.int64(),
        "_xid": pa.int64(),
        "_changed_columns": pa.list_(pa.string()),
        "_unknown_columns": pa.list_(pa.string()),
        "_context": pa.string(),
        "_rescued": pa.string(),
        "_partition_id": pa.int64(),
        "_truncate_reason": pa.string(),
    }
)

EMPTIES_TABLE = (pc.field("_change_type") == "TRUNCATE") & pc.field("_partition_id").is_null()

GROUP_BYTES = 8 << 20


class Stamp(NamedTuple):
    """A change's position and commit details, which the rows that sync makes for it share."""

    lsn: int
    seq: int
    time: datetime | None
    xid: int | None = None
    context: str | None = None

    @classmethod
    def of_first(cls, batch: pa.RecordBatch) -> "Stamp":
        names = ("_commit_version", "_sequence", "_commit_timestamp", "_xid", "_context")
        return cls(*(batch[name][0].as_py() for name in names))

    @property
    def position(self) -> Position:
        return self.lsn, self.seq

    def truncate(self, reason: str, partition: int | None = None) -> pa.RecordBatch:
        row = pa.record_batch({"_partition_id": pa.array([partition], pa.int64())})
        return self.label(row, "TRUNCATE", reason)

    def label(self, batch: pa.RecordBatch, change_type: str, reason: str) -> pa.RecordBatch:
        """Adds the columns of `OWN` that the batch lacks."""
        values = {
            "_change_type": change_type,
            "_commit_timestamp": self.time,
            "_commit_version": self.lsn,
            "_sequence": self.seq,
            "_xid": self.xid,
            "_context": self.context,
            "_truncate_reason": reason,
        }
        for field in OWN:
            if field.name not in batch.schema.names:
                value = pa.scalar(values.get(field.name), field.type)
                batch = batch.append_column(field, pa.repeat(value, batch.num_rows))
        return batch


def just_before(position: Position) -> Position:
    return position[0], position[1] - 1


def up_to(position: Position) -> pc.Expression:
    lsn, seq = (pa.scalar(number, pa.int64()) for number in position)
    version = pc.field("_commit_version")
    return (version < lsn) | ((version == lsn) & (pc.field("_sequence") <= seq))


def count_up_to(batch: pa.RecordBatch, position: Position) -> int:
    positions = pa.table(batch.select(["_commit_version", "_sequence"]))
    return int(positions.filter(up_to(position)).num_rows)


def after(batch: pa.RecordBatch, lsn: int) -> pa.RecordBatch:
    """Returns the rows of transactions after `lsn`. The batch must be in order."""
    if not batch.num_rows or batch["_commit_version"][0].as_py() > lsn:
        return batch
    return batch.slice(count_up_to(batch, (lsn, LAST_SEQ)))


def without(batch: pa.RecordBatch, partitions: Collection[int | None]) -> pa.RecordBatch:
    """Leaves out the rows of these partitions. A truncate of the whole table always stays."""
    if not partitions:
        return batch
    ids = batch["_partition_id"]
    empties = pc.and_(pc.equal(batch["_change_type"], "TRUNCATE"), ids.is_null())
    return batch.filter(pc.or_(empties, pc.invert(pc.is_in(ids, pa.array(partitions, ids.type)))))


def partition_ends(batch: pa.RecordBatch) -> list[tuple[int | None, int, int]]:
    """Returns each `_partition_id` with the indexes of its first and its last row."""
    numbered = pa.table({"id": batch["_partition_id"], "n": pa.arange(0, batch.num_rows)})
    ends = numbered.group_by("id", use_threads=False).aggregate([("n", "min"), ("n", "max")])
    return [(row["id"], row["n_min"], row["n_max"]) for row in ends.to_pylist()]


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Picks columns by name, with nulls for the missing. A cast that would lose data raises."""
    present = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [
        present[field.name].cast(field.type)
        if field.name in present
        else pa.nulls(batch.num_rows, field.type)
        for field in schema
    ]
    return pa.record_batch(columns, schema=schema)


def groups(batches: Iterable[pa.RecordBatch], rows: float = math.inf) -> Iterator[pa.Table]:
    """Joins and cuts batches into tables of about 8 MB, the size of a row group or a statement."""
    held, size, count = [], 0, 0
    for batch in batches:
        step = int(min(batch.num_rows // (batch.nbytes // (GROUP_BYTES // 4) + 1), rows)) + 1
        for start in range(0, batch.num_rows, step):
            held.append(batch.slice(start, step))
            size, count = size + held[-1].nbytes, count + held[-1].num_rows
            if size >= GROUP_BYTES or count >= rows:
                yield pa.Table.from_batches(held)
                held, size, count = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)
