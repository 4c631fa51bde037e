"""The pipeline's peer. Given a slot and a path, it writes the bulk workload to a Delta table.

It takes every short cut that is open to it: the SQL function in place of a WAL sender, the compact
format, a known schema, conversion by column, no garbage collection, and a single Delta commit.
"""

import gc
import sys
from collections.abc import Iterator

import orjson
import psycopg2
import pyarrow as pa
from deltalake import write_deltalake

from support.slot import lsn_number

TIMESTAMP = pa.timestamp("us", "UTC")
COLUMNS = {
    "id": pa.int64(),
    "customer_id": pa.int32(),
    "reference": pa.string(),
    "status": pa.string(),
    "quantity": pa.int16(),
    "total": pa.decimal128(12, 2),
    "weight": pa.float64(),
    "gift": pa.bool_(),
    "placed_at": TIMESTAMP,
    "ship_by": pa.date32(),
    "email": pa.string(),
    "attributes": pa.string(),
    "_change_type": pa.string(),
    "_sequence": pa.int64(),
    "_commit_version": pa.int64(),
    "_commit_timestamp": TIMESTAMP,
}
SCHEMA = pa.schema(COLUMNS)
QUERY = """SELECT lsn, data FROM pg_logical_slot_get_changes(
    %s, NULL, NULL, 'format-version', '1', 'include-types', 'off', 'include-timestamp', 'on')"""


def to_array(values: object, wanted: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(wanted):
        return pa.array(values, pa.string()).cast(wanted)
    if pa.types.is_decimal(wanted):
        return pa.array(values, pa.float64()).cast(wanted)
    return pa.array(values, wanted)


def batches(slot: str) -> Iterator[pa.RecordBatch]:
    cursor = psycopg2.connect("").cursor("changes")
    cursor.itersize = 10
    cursor.execute(QUERY, (slot,))
    for lsn, data in cursor:
        transaction = orjson.loads(data)
        if changes := transaction["change"]:
            count = len(changes)
            columns = [
                *zip(*[change["columnvalues"] for change in changes], strict=True),
                [change["kind"] for change in changes],
                range(count),
                [lsn_number(lsn)] * count,
                [transaction["timestamp"]] * count,
            ]
            yield pa.record_batch(list(map(to_array, columns, COLUMNS.values())), schema=SCHEMA)


if __name__ == "__main__":
    gc.disable()
    write_deltalake(sys.argv[2], pa.RecordBatchReader.from_batches(SCHEMA, batches(sys.argv[1])))
