"""The tables, data and queries of TPC-H. `make tpch-tools` installs the programs that have them.

TPC-H is a trademark of the Transaction Processing Performance Council. tpchgen-cli makes the data,
and DuckDB's extension tpch has the queries.
"""

import json
from pathlib import Path

from support.database import Database
from support.programs import BUILD, run

TOOLS = BUILD / "tpch" / "bin"
MONEY = "numeric(15,2)"
TABLES = {
    "region": "r_regionkey int PRIMARY KEY, r_name char(25), r_comment varchar(152)",
    "nation": """n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int,
        n_comment varchar(152)""",
    "supplier": f"""s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40),
        s_nationkey int, s_phone char(15), s_acctbal {MONEY}, s_comment varchar(101)""",
    "customer": f"""c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40),
        c_nationkey int, c_phone char(15), c_acctbal {MONEY}, c_mktsegment char(10),
        c_comment varchar(117)""",
    "part": f"""p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25), p_brand char(10),
        p_type varchar(25), p_size int, p_container char(10), p_retailprice {MONEY},
        p_comment varchar(23)""",
    "partsupp": f"""ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost {MONEY},
        ps_comment varchar(199), PRIMARY KEY (ps_partkey, ps_suppkey)""",
    "orders": f"""o_orderkey int PRIMARY KEY, o_custkey int, o_orderstatus char(1),
        o_totalprice {MONEY}, o_orderdate date, o_orderpriority char(15), o_clerk char(15),
        o_shippriority int, o_comment varchar(79)""",
    "lineitem": f"""l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int,
        l_quantity {MONEY}, l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY},
        l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date,
        l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10), l_comment varchar(44),
        PRIMARY KEY (l_orderkey, l_linenumber)""",
}

_PRINT_QUERIES = """
import json, pathlib, duckdb, duckdb_extension_tpch
[path] = pathlib.Path(duckdb_extension_tpch.__file__).parent.rglob("tpch.duckdb_extension")
duckdb.load_extension(str(path))
print(json.dumps(duckdb.sql("SELECT query_nr, query FROM tpch_queries()").fetchall()))
"""


def queries() -> dict[str, str]:
    printed = run(TOOLS / "python", "-c", _PRINT_QUERIES).stdout
    return {f"q{number}": text.strip().removesuffix(";") for number, text in json.loads(printed)}


def load(db: Database, scale: float, folder: Path) -> None:
    run(TOOLS / "tpchgen-cli", "csv", "-s", scale, f"--output-dir={folder}")
    for name, columns in TABLES.items():
        db.sql(f"CREATE TABLE {name} ({columns})")
        with (folder / f"{name}.csv").open("rb") as file, db.connection.cursor() as cursor:
            cursor.copy_expert(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)", file, 1 << 20)
        (folder / f"{name}.csv").unlink()


def change_orders(number: int, one_in: int) -> str:
    """One transaction that inserts, updates and deletes so many of the orders, with their lines.

    Each batch has a `number` of its own. The generator leaves keys free for new orders.
    """
    return f"""CREATE TEMP TABLE picked ON COMMIT DROP AS SELECT o_orderkey AS key,
            row_number() OVER (ORDER BY o_orderkey) % 3 AS fate FROM orders
        WHERE abs(hashint4(o_orderkey)) % {one_in} = {number} AND o_orderkey % 32 < 8;
        ANALYZE picked;
        CREATE TEMP TABLE new_orders ON COMMIT DROP AS
            SELECT orders.* FROM orders JOIN picked ON key = o_orderkey AND fate = 0;
        CREATE TEMP TABLE new_lines ON COMMIT DROP AS
            SELECT lineitem.* FROM lineitem JOIN picked ON key = l_orderkey AND fate = 0;
        UPDATE new_orders SET o_orderkey = o_orderkey + 8;
        UPDATE new_lines SET l_orderkey = l_orderkey + 8;
        INSERT INTO orders TABLE new_orders;
        INSERT INTO lineitem TABLE new_lines;
        UPDATE orders SET o_totalprice = o_totalprice + 1, o_orderdate = o_orderdate + 40
            FROM picked WHERE key = o_orderkey AND fate = 1;
        UPDATE lineitem SET l_quantity = l_quantity + 1, l_extendedprice = l_extendedprice + 1,
            l_shipdate = l_shipdate + 9, l_receiptdate = l_receiptdate + 9
            FROM picked WHERE key = l_orderkey AND fate = 1;
        DELETE FROM lineitem USING picked WHERE key = l_orderkey AND fate = 2;
        DELETE FROM orders USING picked WHERE key = o_orderkey AND fate = 2"""
