"""Spark and DuckDB read what the lake writes, and the lake goes on after Spark's own writes."""

import json
import sys

import pytest

from integration.kafka.spark_fixtures import spark_session
from integration.lake.tools import installed
from lake.harness import AUTO_CDC, HISTORY, Lake
from support.programs import run

TABLE = r"""CREATE TABLE t (id int PRIMARY KEY, old smallint, n numeric(5, 2), at timestamptz,
        local timestamp, list int[], "a b" text, bytes bytea, _deleted bool);
    INSERT INTO t SELECT g, g, 1.5, '9999-12-31Z', '2020-01-02 03:04', '{1,NULL}', 'é', '\x00ff'
    FROM generate_series(1, 3) g"""
CHANGES = """ALTER TABLE t RENAME old TO new; ALTER TABLE t ALTER n TYPE numeric(20, 2);
    INSERT INTO t (id, n) VALUES (4, 1e15)"""
SELECT = "SELECT id, new, n, year(at), hour(local), size(list), {}, hex(bytes) FROM {} ORDER BY id"
EXPECTED = [
    *([str(id), str(id), "1.50", "9999", "3", "2", "é", "00FF"] for id in (1, 2, 3)),
    ["4", "None", "1000000000000000.00", *5 * ["None"]],
]
DUCKDB = """
import importlib, json, pathlib, sys, duckdb
connection = duckdb.connect(config={"extension_directory": sys.argv[2]})
for name in "avro", "iceberg":
    [folder] = importlib.import_module(f"duckdb_extension_{name}").__path__
    connection.load_extension(str(next(pathlib.Path(folder).rglob("*.duckdb_extension"))))
connection.execute("SET TimeZone = 'UTC'")
connection.execute("CREATE MACRO size(list) AS len(list)")
print(json.dumps([list(map(str, row)) for row in connection.sql(sys.argv[1]).fetchall()]))
"""


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("catalog")


@pytest.fixture(scope="module")
def spark(warehouse):
    catalog = {
        "spark.sql.catalog.main": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.main.type": "jdbc",
        "spark.sql.catalog.main.uri": f"jdbc:sqlite:{warehouse}/catalog.db",
        "spark.sql.catalog.main.warehouse": str(warehouse),
        "spark.sql.catalog.main.cache-enabled": "false",
    }
    with spark_session(warehouse, catalog) as session:
        yield session


def rows(spark, query):
    return [list(map(str, row)) for row in spark.sql(query).collect()]


def fill(db, lake, outputs):
    lake.configure(outputs)
    for statements in TABLE, CHANGES:
        db.sql(statements)
        lake.sync()


def test_iceberg(db, spark, warehouse, tmp_path):
    lake = Lake(db, warehouse, format="iceberg")
    fill(db, lake, HISTORY + AUTO_CDC)
    inserts = "(FROM main.cdc.t_changes WHERE _change_type = 'INSERT')"
    for table in "main.now.t", inserts.replace("FROM", "SELECT * FROM"):
        assert rows(spark, SELECT.format("`a b`", table)) == EXPECTED

    packages = [f"duckdb{part}==1.5.5" for part in ("", "-extension-avro", "-extension-iceberg")]
    pip = ["{}/bin/pip", "install", "--quiet", *packages]
    python = installed("duckdb-1.5.5", [sys.executable, "-m", "venv", "{}"], pip) / "bin/python"
    scan = f"iceberg_scan('{lake.table('now/t').metadata_location}')"
    query = SELECT.format('"a b"', scan).replace("(at)", '("at")')
    assert json.loads(run(python, "-c", DUCKDB, query, tmp_path).stdout) == EXPECTED

    for table in "now.t", "cdc.t_changes":
        spark.sql(
            f"CALL main.system.rewrite_data_files('{table}', options => map('rewrite-all', 'true'))"
        )
    db.sql("UPDATE t SET new = 0 WHERE id = 2")
    assert 'stored as "_deleted__2"' in lake.sync()
    assert lake.run("verify", "-d", db.dsn).stdout.count("4 rows, equal") == 2
    assert rows(spark, "SELECT * FROM main.now.t WHERE id = 2")[0][1] == "0"


def test_delta_after_optimize(db, spark, tmp_path):
    lake = Lake(db, tmp_path, format="delta")
    fill(db, lake, f'{AUTO_CDC}[table.public.t]\nrename_columns = {{ "a b" = "a_b" }}')
    db.sql("ALTER TABLE t ADD x int; INSERT INTO t (id) VALUES (5)")
    lake.sync()
    table = f"delta.`{lake.storage}/main/now/t`"
    spark.sql(f"OPTIMIZE {table}")
    assert len(lake.files("now/t")) == 1
    db.sql("DELETE FROM t WHERE id = 5")
    assert lake.sync() == ""
    assert rows(spark, SELECT.format("a_b", table)) == EXPECTED


def test_avro(db, spark, tmp_path):
    lake = Lake(db, tmp_path)
    lake.configure('[files]\nenabled = true\npath = "landed"\nformat = "avro"')
    db.sql(f"{TABLE}; {CHANGES}")
    lake.sync()
    landed = f"(SELECT * FROM avro.`{tmp_path}/landed/public/t` WHERE id IS NOT NULL)"
    assert rows(spark, SELECT.format("a_x20b", landed)) == EXPECTED
