"""[files]"""

import csv
import json
import re
import shutil

import fastavro
import pyarrow.parquet as pq

from lake import kills
from lake.harness import values

FILES = '[files]\nenabled = true\npath = "landed"\n'


def landed(lake, table="t"):
    return sorted((lake.folder / "landed/public" / table).glob("*"))


def test_text_formats_lose_nothing(db, lake):
    lake.configure(f'{FILES}format = "jsonl"\n[table.public.c.files]\nformat = "csv"')
    for table in "jc":
        db.sql(
            rf"""CREATE TABLE {table} AS SELECT E'a,"b"\n' AS text, '' AS empty,
            NULL::int AS nothing, -0.12345678901234567890123456789012345678::numeric(38,38) small,
            1.50::numeric(5,2) AS n, 'NaN'::float8 AS nan, 0.1::float4 AS tenth,
            '\x00ff'::bytea AS bytes, '2020-01-02 03:04:05.000006Z'::timestamptz AS at,
            '{{1,NULL,-Infinity}}'::float8[] AS list"""
        )
    lake.sync()
    texts = {
        "text": 'a,"b"\n',
        "empty": "",
        "small": "-0.12345678901234567890123456789012345678",
        "n": "1.50",
        "nan": "NaN",
        "bytes": "AP8=",
        "at": "2020-01-02T03:04:05.000006Z",
        "_change_type": "INSERT",
    }
    [lines], [table] = landed(lake, "j"), landed(lake, "c")
    row = json.loads(lines.read_text().splitlines()[-1])
    expected = texts | {"nothing": None, "tenth": 0.1, "list": [1, None, "-Infinity"]}
    assert {name: row[name] for name in expected} == expected
    row = list(csv.DictReader(table.open(newline="")))[-1]
    expected = texts | {"nothing": "", "tenth": "0.1", "list": '[1.0,null,"-Infinity"]'}
    assert {name: row[name] for name in expected} == expected
    assert '"",,' in table.read_text()


def test_a_reader_that_takes_files_away_gets_each_once_across_kills(db, lake):
    lake.configure(FILES)
    db.sql("CREATE TABLE t (id int)")
    lake.sync()
    names, rows = [], []

    def take():
        for file in landed(lake):
            names.append(file.name)
            rows.extend(pq.read_table(file).to_pylist())
            file.unlink()

    step, was_killed = 0, True
    while was_killed:
        db.sql(f"INSERT INTO t VALUES ({2 * step}); ALTER TABLE t ADD c{step} int")
        db.sql(f"INSERT INTO t VALUES ({2 * step + 1})")
        lake.capture()
        was_killed = kills.sync_until_killed(lake.config, step)
        take()
        lake.run("sync", "--once")
        take()
        step += 1
    assert step > 5
    assert [row["id"] for row in rows[1:]] == list(range(2 * step))
    assert names == sorted(set(names))
    assert all(re.fullmatch(r"[0-9A-F]{16}-[0-9A-F]{12}\.parquet", name) for name in names)

    shutil.rmtree(lake.folder / "lake")
    lake.sync()
    assert landed(lake) == []
    assert not list((lake.folder / "landed").rglob("_draft*"))


def test_a_dropped_or_replaced_table_is_truncated(db, lake):
    lake.configure(FILES)
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    db.sql("DROP TABLE t; CREATE TABLE t AS SELECT 2 AS id")
    db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    db.sql("DROP TABLE t")
    lake.sync()
    rows = pq.read_table(landed(lake)[1]).to_pylist()
    assert values(rows, "_change_type", "_truncate_reason") == [
        ("TRUNCATE", "replace"),
        ("INSERT", None),
        ("TRUNCATE", "drop"),
    ]


def test_avro_loses_nothing_and_takes_any_name(db, lake):
    lake.configure(f'{FILES}format = "avro"')
    db.sql(r"""CREATE TABLE t AS SELECT 'é' AS "1 é", 1::int2 AS "_x31_x20_xE9", NULL::bool AS no,
        (-1e28 - 1e-9)::numeric(38,9) AS big, 1.5::numeric(5,2) AS n,
        '\x00ff'::bytea AS bytes,
        '9999-12-31 03:04:05.000006Z'::timestamptz AS at, '0001-01-01'::timestamp AS local,
        '{2020-01-02,NULL}'::date[] AS days, '-Infinity'::float4 AS f""")
    lake.sync()
    with landed(lake)[0].open("rb") as file:
        reader = fastavro.reader(file)
        names = {field["name"]: field["doc"] for field in reader.writer_schema["fields"]}
        row = {names[name]: value for name, value in list(reader)[-1].items()}
    assert list(names)[:2] == ["_x31_x20_xE9__2", "_x31_x20_xE9"]
    [expected] = lake.source("t")
    assert {name: row[name] for name in expected} == expected | {"bytes": b"\0\xff"}
