"""No reader skips a NaN because of the bounds that a file states."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import QueryBuilder

from lake.harness import AUTO_CDC, HISTORY

FILES = '[files]\nenabled = true\npath = "landed"\n'


def bounded(file):
    group = pq.ParquetFile(file).metadata.row_group(0)
    columns = map(group.column, range(group.num_columns))
    return {
        (column.path_in_schema, column.physical_type)
        for column in columns
        if column.statistics and column.statistics.has_min_max
    }


def test_floats_have_no_bounds_in_any_file(db, lake):
    lake.configure(HISTORY + AUTO_CDC + FILES)
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, f float8, "r.1" real, l float8[],
            "l.list.element" int);
        INSERT INTO t VALUES (1, 1, 1, '{1}', 1), (2, 'NaN', 'NaN', '{NaN}', 2)""")
    lake.sync()
    every_column = {"delta.dataSkippingStatsColumns": "id,f,_commit_version"}
    lake.delta("now/t").alter.set_table_properties(every_column)
    db.sql("UPDATE t SET f = 2 WHERE id = 1")
    lake.sync()
    view = lake.folder / "view.parquet"
    lake.run("as-of", "t", "--at", "latest", "--format", "parquet", "-o", view)

    files = list(lake.folder.rglob("*.parquet"))
    assert len(files) == 7
    for file in files:
        assert ("id", "INT32") in bounded(file)
        assert not {kind for _, kind in bounded(file)} & {"FLOAT", "DOUBLE"}, file
    for paths in ([str(view)], lake.delta("now/t").file_uris()):
        assert duckdb.read_parquet(paths).filter("f > 100").select("id").fetchall() == [(2,)]
    for target in ("cdc/t_changes", "now/t"):
        query = QueryBuilder().register("t", lake.delta(target))
        found = query.execute("SELECT id FROM t WHERE f > 100")
        assert pa.table(found.read_all())["id"].to_pylist() == [2]
