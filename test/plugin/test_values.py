"""Values and bitmaps, where the scripts of test/cases leave off."""

import pytest

from format.stranger.envelope import SIGNATURE
from format.stranger.lines import json_lines
from plugin.reading import TINY_FRAMES, column, decode, large_text, read, receive
from plugin.reference import assert_agrees, expected_changes

RANDOM_VALUES = {
    "float8": "(random() - 0.5) * 10 ^ (random() * 600 - 300)",
    "float4": "(random() - 0.5) * 10 ^ (random() * 60 - 30)",
    "double precision": "round((random() * 1000)::numeric, 2)",
    "real": "round((random() * 1000)::numeric, 1)",
    "float(53)": "('1e' || g % 600 - 300)::float8",
    "float(24)": "2 ^ (g % 270 - 145)",
    "numeric": "round(((random() - 0.5) * 10 ^ (g % 24))::numeric, g % 23)",
    "bigint": "(random() - 0.5) * 2 ^ (g % 64)",
    "date": "date '2000-01-01' + ((random() - 0.3) * 8e6)::int",
    "time": "time '00:00' + random() * interval '24 hours'",
    "timetz": "(time '00:00' + g * interval '7.3 s' || '-0' || g % 10 || ':30:0' || g % 2)::timetz",
    "timestamp": "timestamp '2000-01-01' + (random() - 0.3) * interval '20000 years'",
    "timestamptz": "timestamptz '2026-01-01 00:00+00' + g * interval '1 minute'",
    "interval": "make_interval(0, g % 31 - 15, 0, g % 5 - 2, 0, 0, (g % 3 - 1) * random() * 1e6)",
}


def test_random_values_print_as_the_server_prints_them(db):
    columns = ", ".join(f"c{index} {name}" for index, name in enumerate(RANDOM_VALUES))
    db.sql(f"CREATE TABLE t ({columns}); SELECT setseed(0.25)")
    reference, slot = db.create_slot("test_decoding"), db.create_slot()
    values = ", ".join(RANDOM_VALUES.values())
    # Each size of batch has other encodings.
    for rows in 1, 2, 5, 17, 100, 1500:
        db.sql(f"INSERT INTO t SELECT {values} FROM generate_series(1, {rows}) g")
    assert_agrees(read(slot), expected_changes(reference))


def test_exact_bitmap_compares_uncompressed_bytes(db):
    db.psql("""
        CREATE TABLE t (n numeric, f float8, i interval, s text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1.0, 0, '1 day', repeat('ab', 5000));
    """)
    slot = db.create_slot()
    db.psql("""
        UPDATE t SET n = 1.00;
        UPDATE t SET f = '-0';
        UPDATE t SET i = '24 hours';
        UPDATE t SET n = 1.00, f = '-0';
        ALTER TABLE t ALTER s SET STORAGE EXTERNAL;
        UPDATE t SET s = s || '';
    """)
    assert [change["changed"] for change in read(slot)] == [["n"], ["f"], ["i"], [], []]


@pytest.mark.parametrize("count", [63, 64, 65])
def test_bitmaps_around_the_width_of_an_integer(db, count):
    columns = ", ".join(f"c{index} int DEFAULT 0" for index in range(count))
    db.sql(f"CREATE TABLE t ({columns}); ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql("INSERT INTO t (c0) SELECT generate_series(1, 40)")
    slot = db.create_slot()
    last = f"c{count - 1}"
    db.sql(f"UPDATE t SET c1 = 1, {last} = c0 % 2")
    assert [change["changed"] for change in read(slot)] == [["c1", last], ["c1"]] * 20


def test_key_stored_out_of_line(db):
    db.psql("""
        CREATE TABLE t (id text PRIMARY KEY, n int);
        ALTER TABLE t ALTER id SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (repeat('k', 2500), 1);
    """)
    slot = db.create_slot()
    db.psql("UPDATE t SET n = 2; DELETE FROM t; VACUUM t;")
    key = {"id": "k" * 2500}
    for image in "full", "changed":
        update, delete = read(slot, f"row-image={image}")
        assert (update["before"], update["after"]) == (key, key | {"n": "2"})
        assert (update["changed"], delete["before"]) == (["n"], key)


def test_identity_index_is_the_key(db):
    db.psql("""
        CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE);
        ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key;
        INSERT INTO t VALUES (1, 'a');
    """)
    slot = db.create_slot()
    db.psql("""
        UPDATE t SET id = 2;
        ALTER TABLE t DROP CONSTRAINT t_code_key;
        UPDATE t SET code = 'b';
    """)
    with_index, without_index = read(slot)
    assert (with_index["key"], with_index["before"]) == (["code"], {"code": "a"})
    assert with_index["changed"] == ["id"]
    assert "before" not in without_index
    assert without_index["changed"] == ["id", "code"]


def test_new_out_of_line_values_survive_until_their_batch_is_sent(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    slot = db.create_slot()
    db.sql(f"INSERT INTO t SELECT n, n || {large_text()} FROM generate_series(1, 50) n")
    assert column(read(slot), "v") == [v for (v,) in db.sql("SELECT v FROM t ORDER BY id")]


def test_text_forms_ignore_the_readers_settings(db):
    db.psql(f"""
        ALTER DATABASE {db.name} SET IntervalStyle = iso_8601;
        ALTER DATABASE {db.name} SET quote_all_identifiers = on;
        ALTER DATABASE {db.name} SET client_encoding = LATIN1;
        CREATE TABLE t (i interval[], r regclass, s text);
    """)
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES ('{1 day}', 't', '表')")
    assert read(slot)[0]["after"] == {"i": '{"1 day"}', "r": "public.t", "s": "表"}


def test_text_without_a_utf8_equivalent_is_marked_as_bytes(create_database):
    db = create_database("WIN1252")
    db.sql("CREATE TABLE t (s text)")
    slot = db.create_slot()
    db.sql(r"INSERT INTO t VALUES (E'\x80'), (E'a\x81'), ('b')")
    assert column(read(slot), "s") == ["€", {"base64": "YYE="}, "b"]


def test_names_that_are_not_utf8(create_database):
    db = create_database("SQL_ASCII")
    slot = db.create_slot()
    script = b'CREATE TABLE "t\xff" ("c\xfe" int PRIMARY KEY); INSERT INTO "t\xff" VALUES (1)'
    db.connect(client_encoding="SQL_ASCII").cursor().execute(script)
    [change] = read(slot)
    assert (change["table"], change["after"]) == (r"t\xff", {r"c\xfe": "1"})
    assert json_lines(receive(slot)) == [change]


def test_stream_stored_in_a_row_is_not_taken_for_frames(db):
    db.sql("CREATE TABLE t (b bytea)")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES ('')")
    inner = receive(slot) + SIGNATURE[:7] + b"\0" + SIGNATURE * 300
    db.sql("INSERT INTO t VALUES (%s)", inner)
    for options in [], ["compression=none"], ["compression=none", TINY_FRAMES]:
        data = receive(slot, *options)
        assert data.count(SIGNATURE) == 1
        assert column(decode(data), "b") == ["\\x", "\\x" + inner.hex()]


def test_infinite_intervals(db):
    if db.server.major < 17:
        pytest.skip("intervals can be infinite from PostgreSQL 17")
    db.sql("CREATE TABLE t (i interval)")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES ('infinity'), ('-infinity')")
    assert column(read(slot), "i") == ["infinity", "-infinity"]


def test_virtual_columns_are_left_out(db):
    if db.server.major < 18:
        pytest.skip("virtual columns need PostgreSQL 18")
    db.sql("CREATE TABLE t (a int, v int GENERATED ALWAYS AS (a * 2) VIRTUAL, z int)")
    slot = db.create_slot()
    db.sql("INSERT INTO t (a, z) VALUES (1, 3)")
    assert read(slot)[0]["after"] == {"a": "1", "z": "3"}
