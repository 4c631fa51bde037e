"""All 22 queries of TPC-H are differential, and right after changes to every table."""

from views import tpch

SCALE = 0.01

# At this scale the data has no row for some queries, until the first batch.
BATCHES = [
    """UPDATE supplier SET s_nationkey = (ARRAY[3, 6, 7, 20])[s_suppkey % 4 + 1]
        WHERE s_suppkey % 5 = 0;
    UPDATE supplier SET s_comment = 'Customer Complaints' WHERE s_suppkey = 7;
    UPDATE part SET p_brand = 'Brand#23', p_container = 'MED BOX' WHERE p_partkey % 200 = 0;
    UPDATE part SET p_name = 'forest green', p_size = 15, p_type = 'A BRASS'
        WHERE p_partkey % 150 = 1;
    UPDATE partsupp SET ps_supplycost = 1, ps_availqty = 9000 WHERE ps_partkey % 100 = 1;
    UPDATE customer SET c_acctbal = c_acctbal + 900, c_mktsegment = 'BUILDING'
        WHERE c_custkey % 40 = 0;
    UPDATE nation SET n_regionkey = 2 WHERE n_nationkey = 4""",
    """DELETE FROM region WHERE r_name = 'ASIA'; DELETE FROM nation WHERE n_nationkey = 5;
    DELETE FROM supplier WHERE s_suppkey % 31 = 0; DELETE FROM customer WHERE c_custkey % 50 = 3;
    DELETE FROM part WHERE p_partkey % 70 = 1; DELETE FROM partsupp WHERE ps_partkey % 90 = 1""",
    """INSERT INTO region VALUES (2, 'ASIA'); INSERT INTO nation VALUES (5, 'ETHIOPIA', 3);
    INSERT INTO supplier SELECT g, 's' || g, 'a', 3, '1', 5, '' FROM generate_series(31, 93,
        31) AS g;
    INSERT INTO customer SELECT g, 'c' || g, 'a', 7, '13', 9000, 'BUILDING', ''
        FROM generate_series(3, 1500, 50) AS g;
    INSERT INTO part SELECT g, 'forest green', 'm', 'Brand#12', 'PROMO BRASS', 3, 'SM BOX', 1
        FROM generate_series(1, 2000, 70) AS g;
    INSERT INTO partsupp SELECT g, 5, 9000, 2 FROM generate_series(1, 2000, 90) AS g;
    UPDATE region SET r_name = 'EUROPE' WHERE r_regionkey = 4""",
]


def test_all_queries(views, tmp_path):
    tpch.load(views.source, SCALE, tmp_path)
    views.source.sql("CREATE INDEX ON lineitem (l_partkey); ANALYZE")
    views.copy.sync()
    for name, query in tpch.queries().items():
        assert views.create(name, query) == "", name
    assert [each["mode"] for each in views.listed().values()] == ["differential"] * 22
    views.assert_same_columns()
    views.assert_right()
    for number, batch in enumerate(BATCHES):
        views.sync(batch, tpch.change_orders(number, 100))
        if number == 0:
            assert all(views.target.sql(f"TABLE {name} LIMIT 1") for name in views.queries)
    assert all(each["refreshes"] == len(BATCHES) for each in views.listed().values())
    views.assert_never_recomputed()
