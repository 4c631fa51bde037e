"""Arrow's values against the text that `changelog cat` prints for the same changes."""

import json
import random
import struct
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import polars
import psycopg2.extensions
import pyarrow as pa
import pytest
from pg_changelog import HISTORY_COLUMNS, Exporter, History, Reader, parse_lsn

from support.programs import ROOT, read_changes

CASES = [
    "1600-columns",
    "arrays",
    "bytea-and-text",
    "change-order",
    "dates-infinite-bc",
    "ddl-inside-transaction",
    "domains",
    "identity-nothing",
    "integer-float-limits",
    "intervals",
    "many-rows-extremes",
    "nan-infinity",
    "no-key",
    "numeric-huge",
    "odd-names",
    "other-builtin-types",
    "partition-column-order",
    "primary-key-update",
    "table-swap",
    "toast-unchanged-default",
    "toast-unchanged-full",
    "truncate-cascade",
    "zero-columns",
]
IMAGES = {
    "insert": [("INSERT", "after")],
    "snapshot": [("INSERT", "after")],
    "update": [("UPDATE_BEFORE", "before"), ("UPDATE_AFTER", "after")],
    "delete": [("DELETE", "before")],
    "truncate": [("TRUNCATE", None)],
}
PARSERS = [
    (pa.types.is_boolean, "t".__eq__),
    (pa.types.is_integer, int),
    (pa.types.is_float32, lambda text: struct.unpack("f", struct.pack("f", float(text)))[0]),
    (pa.types.is_float64, float),
    (pa.types.is_decimal, Decimal),
    (pa.types.is_date, date.fromisoformat),
    (pa.types.is_time, time.fromisoformat),
    (pa.types.is_timestamp, datetime.fromisoformat),
    (pa.types.is_binary, lambda text: bytes.fromhex(text[2:])),
    (pa.types.is_string, str),
    (pa.uuid().equals, UUID),
]


def parse(text, kind, cursor):
    if text is None:
        return None
    if pa.types.is_list(kind):
        elements = psycopg2.extensions.STRINGARRAY(text, cursor)
        return [parse(element, kind.value_type, cursor) for element in elements]
    return next(parser for fits, parser in PARSERS if fits(kind))(text)


def comparable(value):
    """Tells 0.0 from -0.0, and makes NaN equal to itself."""
    if isinstance(value, list):
        return [comparable(each) for each in value]
    return repr(value) if isinstance(value, float) else value


def check_against_text(db, file, types):
    """Returns the rows, by position and type of change."""
    rows = {}
    for chunk in Exporter(Reader(file), types=types):
        for batch in map(pa.record_batch, chunk.batches):
            batch.validate(full=True)
            assert tuple(batch.schema.names[-len(HISTORY_COLUMNS) :]) == HISTORY_COLUMNS
            fields = list(batch.schema)[: -len(HISTORY_COLUMNS)]
            for row in batch.to_pylist():
                rows[row["_commit_version"], row["_sequence"], row["_change_type"]] = row, fields
    expected = [
        (change, kind, change.get(image, {}))
        for change in read_changes(file)
        for kind, image in IMAGES.get(change["op"], [])
    ]
    assert len(rows) == len(expected) > 0
    cursor = db.connection.cursor()
    for change, kind, known in expected:
        row, fields = rows[parse_lsn(change["lsn"]), change["seq"], kind]
        rescued = json.loads(row["_rescued"] or "{}")
        unknown = [field.name for field in fields if field.name not in known]
        assert row["_unknown_columns"] == (unknown if unknown and kind != "TRUNCATE" else None)
        assert row["_changed_columns"] == change.get("changed")
        assert row["_xid"] == change["xid"]
        assert row["_commit_timestamp"] == datetime.fromisoformat(change["time"])
        assert (row["_partition_id"] is not None) == ("partition" in change)
        assert row["_truncate_reason"] == change.get("reason")
        for field in fields:
            text = known.get(field.name)
            if field.name in rescued:
                assert (rescued[field.name], row[field.name]) == (text, None)
            else:
                assert comparable(row[field.name]) == comparable(parse(text, field.type, cursor))
    return [row for row, _ in rows.values()]


@pytest.mark.parametrize("case", CASES)
def test_awkward_values_and_changes(db, record, case):
    file = record(ROOT / "test" / "cases" / f"{case}.sql")
    check_against_text(db, file, "arrow")
    check_against_text(db, file, "delta")


def lists(kind):
    return pa.list_(pa.field("element", kind))


# The SQL type, its Arrow type, values that fit, and values that do not.
MAPPING = [
    ("boolean", pa.bool_(), ["t", "f"], []),
    ("smallint", pa.int16(), ["-32768", "32767"], []),
    ("integer", pa.int32(), ["-2147483648", "7"], []),
    ("bigint", pa.int64(), ["-9223372036854775808", "9223372036854775807"], []),
    ("real", pa.float32(), ["-1.5", "NaN", "-0"], []),
    ("double precision", pa.float64(), ["5e-324", "Infinity"], []),
    ("numeric(12,2)", pa.decimal128(12, 2), ["-9999999999.99", "0.00"], ["NaN"]),
    ("numeric(38,9)", pa.decimal128(38, 9), ["-" + "9" * 29 + "." + "9" * 9, "0.000000001"], []),
    ("numeric(20,0)", pa.decimal128(20, 0), ["-18446744073709551616", "9" * 19], []),
    ("numeric(39,0)", pa.string(), ["9" * 39], []),
    ("numeric", pa.string(), ["1.50", "NaN", "1" * 200], []),
    ("text", pa.string(), ["", "é", "four", "seven..", "eight...", "x" * 16, "y" * 17], []),
    ("bytea", pa.binary(), ["\\x", "\\x00ff"], []),
    ("uuid", pa.uuid(), ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], []),
    ("date", pa.date32(), ["0001-01-01", "9999-12-31"], ["10000-01-01", "0001-12-31 BC"]),
    ("time", pa.time64("us"), ["23:59:59.999999"], ["24:00:00"]),
    ("timetz", pa.string(), ["24:00:00+05:30"], []),
    ("timestamp", pa.timestamp("us"), ["9999-12-31 23:59:59.999999"], ["-infinity", "infinity"]),
    ("timestamptz", pa.timestamp("us", "UTC"), ["0001-01-01 00:00:00+00"], ["infinity"]),
    ("interval", pa.string(), ["1 mon -2 days +00:00:03"], []),
    ("jsonb", pa.string(), ['{"a": 1}'], []),
    ("int2vector", pa.string(), ["1 2"], []),
    ("boolean[]", lists(pa.bool_()), ["{t,NULL,f,t,t,f,t,t,t}", "{}"], ["{{t}}"]),
    ("smallint[]", lists(pa.int16()), ["{-32768,NULL}"], ["[0:0]={1}"]),
    ("bigint[]", lists(pa.int64()), ["{-9223372036854775808,9223372036854775807}"], []),
    ("real[]", lists(pa.float32()), ["{3.4028235e+38,-0.25,NaN,1e-45}"], []),
    ("float8[]", lists(pa.float64()), ["{0.00012345678901234567,-1.5e-300,-Infinity,-0}"], []),
    ("numeric(5,2)[]", lists(pa.decimal128(5, 2)), ["{-1.50,NULL}"], ["{1.00,NULL,NaN}"]),
    ("text[]", lists(pa.string()), ['{NULL,"NULL","","a,\\"b\\\\",c}'], ["{{a},{b}}"]),
    ("date[]", lists(pa.date32()), ["{2024-02-29,0001-01-01}"], ["{2000-01-01,infinity}"]),
    ("timestamp[]", lists(pa.timestamp("us")), ['{"1969-12-31 23:59:59.25"}'], []),
    (
        "timestamptz[]",
        lists(pa.timestamp("us", "UTC")),
        ['{"2026-03-01 10:00:00+00"}'],
        ['{"0044-03-15 10:00:00+00 BC"}'],
    ),
]


@pytest.fixture
def all_types(db, tmp_path):
    """A file of seeded inserts, updates and deletes, in large and small transactions."""
    generator = random.Random(5)
    names = [f"c{index}" for index in range(len(MAPPING))]
    columns = ", ".join(f"{name} {entry[0]}" for name, entry in zip(names, MAPPING, strict=True))
    db.sql(f"CREATE TABLE t (id serial PRIMARY KEY, {columns})")
    slot = db.create_slot()
    marks = f"({', '.join(['%s'] * len(names))})"

    def values():
        return [generator.choice([None, *fit, *unfit]) for _, _, fit, unfit in MAPPING]

    for identity, count in [("DEFAULT", 150), ("DEFAULT", 1), ("FULL", 1), ("FULL", 3)]:
        db.sql(f"ALTER TABLE t REPLICA IDENTITY {identity}")
        inserted = [value for _ in range(count) for value in values()]
        db.sql(f"INSERT INTO t ({', '.join(names)}) VALUES {', '.join([marks] * count)}", *inserted)
        db.sql(f"UPDATE t SET ({', '.join(names)}) = {marks} WHERE id %% 9 = 0", *values())
        db.sql("UPDATE t SET c0 = NOT c0 WHERE id % 5 = 0")
        db.sql(f"DELETE FROM t WHERE id % 7 = {count % 7}")
    return slot.receive(tmp_path / "types.bin")


def test_mapping_rescues_exactly_what_does_not_fit(db, all_types):
    rows = check_against_text(db, all_types, "arrow")
    schema = pa.table(History(all_types)).schema
    rescued = {pair for row in rows for pair in json.loads(row["_rescued"] or "{}").items()}
    assert schema.types[1 : 1 + len(MAPPING)] == [entry[1] for entry in MAPPING]
    assert rescued == {(f"c{i}", text) for i, entry in enumerate(MAPPING) for text in entry[3]}

    check_against_text(db, all_types, "delta")
    delta = pa.table(History(all_types, types="delta")).schema
    differing = {str(a): b for a, b in zip(schema.types, delta.types, strict=True) if a != b}
    assert differing == {str(pa.uuid()): pa.string(), str(pa.time64("us")): pa.string()}


@pytest.mark.parametrize("types", ["arrow", "delta"])
def test_polars_and_duckdb_take_every_type(all_types, types):
    history = History(all_types, table="public.t", types=types)
    expected = pa.table(history)
    for table in polars.DataFrame(history).to_arrow(), duckdb.sql("FROM history").to_arrow_table():
        for field in expected.schema:
            found = table[field.name]
            if field.type == pa.uuid() and pa.types.is_string(found.type):
                values = [text and UUID(text) for text in found.to_pylist()]
            else:
                values = found.cast(field.type).to_pylist()
            assert comparable(values) == comparable(expected[field.name].to_pylist()), field


def test_scales_outside_the_precision(db, record):
    if db.server.major < 15:
        kinds = "numeric(5,0)", "numeric(5,5)"
    else:
        kinds = "numeric(2,-3)", "numeric(2,5)"
    file = record(f"""CREATE TABLE t (a {kinds[0]}, b {kinds[1]});
                      INSERT INTO t VALUES (-99000, 0.00099)""")
    table = pa.table(History(file))
    assert table.schema.types[:2] == [pa.decimal128(5, 0), pa.decimal128(5, 5)]
    assert table.select(["a", "b"]).to_pylist() == [{"a": -99000, "b": Decimal("0.00099")}]


def test_bytes_that_are_not_utf8(create_database, tmp_path):
    db = create_database("SQL_ASCII")
    slot = db.create_slot()
    db.psql(r"""DO $$ BEGIN EXECUTE format('CREATE TABLE t (%I text)', E'n\xE9'); END $$;
                INSERT INTO t VALUES (E'\xFF')""")
    file = slot.receive(tmp_path / "raw.bin")
    [row] = pa.table(History(file)).to_pylist()
    assert row[r"n\xe9"] is None
    assert json.loads(row["_rescued"]) == {r"n\xe9": {"base64": "/w=="}}
    assert [change.after for change in Reader(file)] == [{r"n\xe9": b"\xff"}]
