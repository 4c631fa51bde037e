"""Records golden files from a scratch server:

    PYTHONPATH=test build/venv/bin/python -m format.make_golden

A golden file stands for streams that users have stored, so only missing ones are made. The expected
output is written only if both decoders agree on it.
"""

import json
import tempfile
from pathlib import Path

from format.stranger.envelope import SIGNATURE, frames
from format.stranger.lines import json_lines
from log.writer import Writer, segments
from support.programs import ROOT, changelog
from support.server import Server
from support.slot import messages_until

GOLDEN = ROOT / "formats" / "golden"
DIGESTS = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 80) g)"

EVERY_KIND = """
    CREATE TYPE mood AS ENUM ('calm');
    CREATE DOMAIN price AS numeric(8,2);
    CREATE TABLE t (other mood[], flag boolean, i2 smallint, i4 int, i8 bigint, f4 real, f8 float8,
        n numeric, p price, s varchar(9), b bytea, u uuid, d date, t time, tz timetz, ts timestamp,
        tstz timestamptz, span interval);
"""


def record(db, script, *options):
    slot = db.create_slot()
    db.psql(script)
    return receive(slot, *options)


def receive(slot, *options):
    with tempfile.TemporaryDirectory() as folder:
        return slot.receive(Path(folder) / "changes.bin", *options).read_bytes()


def operations(server):
    script = f"""
        CREATE TABLE orders (id serial PRIMARY KEY, status text, note text);
        ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
        CREATE TABLE lines (id int REFERENCES orders, item text);
        BEGIN;
        INSERT INTO orders VALUES (1, 'new', {DIGESTS});
        INSERT INTO lines VALUES (1, 'tea');
        INSERT INTO orders VALUES (2, 'new', NULL);
        SELECT pg_logical_emit_message(true, 'inside', 'text');
        UPDATE orders SET status = 'paid' WHERE id = 1;
        UPDATE orders SET id = 3 WHERE id = 2;
        UPDATE lines SET item = 'coffee';
        DELETE FROM lines;
        DELETE FROM orders WHERE id = 1;
        COMMIT;
        ALTER TABLE orders REPLICA IDENTITY FULL, ADD total int DEFAULT 7;
        UPDATE orders SET status = NULL;
        ALTER TABLE orders ALTER total TYPE bigint USING total * 100;
        DELETE FROM orders;
        TRUNCATE orders RESTART IDENTITY CASCADE;
        SELECT pg_logical_emit_message(false, 'outside', '\\xff00'::bytea);
        SELECT pg_replication_origin_create('upstream');
        SELECT pg_replication_origin_session_setup('upstream');
        BEGIN;
        SELECT pg_replication_origin_xact_setup('0/ABCDEF', '2001-02-03 04:05:06+00');
        INSERT INTO lines VALUES (NULL, 'copied');
        COMMIT;
    """
    return record(server.create_database(), script)


def cells(server):
    script = """
        INSERT INTO t VALUES ('{calm}', true, -2, 4, 9007199254740993, 0.1, 1e-7, -1.50, 3, 'é"',
            '\\x00ff', '00112233-4455-6677-8899-aabbccddeeff', '2026-03-01', '10:00:00.5',
            '10:00+05:30', '1999-12-31 23:59:59', '2026-03-01 10:00+00', '-14 mon 2 days -3 s');
        INSERT INTO t DEFAULT VALUES;
        INSERT INTO t (f4, f8, n, d, t, tz, ts, tstz, span) VALUES ('NaN', '-0', 1e30,
            '0044-03-15 BC', '24:00', '00:00-01:02:03', '294276-12-31 23:59:59.999999',
            '4714-11-24 00:00+00 BC', '0');
        INSERT INTO t (f4, f8, n, d, ts, tstz) VALUES
            ('Infinity', '-Infinity', 'NaN', 'infinity', 'infinity', '-infinity'),
            (1e6, 1e15, '-Infinity', '-infinity', 'infinity', 'epoch');
    """
    return record(server.create_database(), EVERY_KIND + script, "compression=none")


def vectors(server):
    script = """
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT '{calm}', g % 3 = 0, nullif(g % 7, 0), g * 10,
            (ARRAY[-9223372036854775807, 5, 4611686018427387904])[g * g % 7 % 3 + 1],
            g / 4.0, sqrt(g), CASE WHEN g = 9 THEN 'NaN' ELSE round(g / 7.0, g % 3) END, g * 1.25,
            (ARRAY['paid', 'shipped', 'returned'])[g % 3 + 1], int2send(g::int2),
            md5(g::text)::uuid, date '2026-01-01' - g * g, time '00:00' + g * interval '1.5 s',
            timetz '00:00+02' + g * interval '1 min',
            timestamp '2026-01-01' + g ^ 3 * interval '1 ms',
            timestamptz '2026-01-01 00:00+00' + (g * 1000000 + g % 3) * interval '1 us',
            make_interval(0, g % 2, 0, g % 3, 0, 0, g)
        FROM generate_series(1, 40) g;
        CREATE TABLE floats (f4 real, f8 float8, span interval);
        INSERT INTO floats SELECT sqrt(g), g * g / 100.0, '1 day' FROM generate_series(1, 40) g;
        UPDATE t SET i2 = CASE WHEN i4 % 20 = 0 THEN 9 ELSE i2 END,
            s = CASE WHEN i4 % 30 = 0 THEN 'lost' ELSE s END;
    """
    db = server.create_database()
    db.sql(EVERY_KIND + "ALTER TABLE t ADD PRIMARY KEY (i4)")
    return record(db, script, "row-image=changed")


def wide_bitmaps(server):
    db = server.create_database()
    columns = ", ".join(f"c{index} int" for index in range(70))
    db.sql(f"CREATE TABLE t ({columns}, PRIMARY KEY (c0)); ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql("INSERT INTO t SELECT generate_series(1, 20)")
    script = "UPDATE t SET c8 = 1, c69 = nullif(c0 % 2, 0); UPDATE t SET c64 = 1 WHERE c0 = 1;"
    return record(db, script, "row-image=changed", "repeat-schemas=on")


def raw_bytes(server):
    script = """
        CREATE TABLE t (s text, a text[]);
        INSERT INTO t VALUES (E'a\\xff', ARRAY[E'\\xfe']);
        INSERT INTO t SELECT (ARRAY['plain', E'a\\xff'])[g % 2 + 1] FROM generate_series(1, 20) g;
    """
    db = server.create_database("SQL_ASCII")
    slot = db.create_slot()
    db.connect(client_encoding="SQL_ASCII").cursor().execute(script)
    return receive(slot)


def parts_and_pieces(server):
    script = f"""
        CREATE TABLE t (id int, v text);
        INSERT INTO t SELECT g, CASE WHEN g = 20 THEN {DIGESTS} ELSE md5(g::text) END
            FROM generate_series(1, 50) g;
    """
    return record(server.create_database(), script, "max-frame-size=1kB")


def escaping(server):
    content = SIGNATURE + SIGNATURE[:7] + b"\0" + SIGNATURE[:7]
    script = f"SELECT pg_logical_emit_message(true, 'p', '\\x{content.hex()}'::bytea)"
    return record(server.create_database(), script, "compression=none")


def streaming(server):
    db = server.create_database()
    db.sql("CREATE TABLE t (id int, pad text); ALTER TABLE t ALTER pad SET STORAGE PLAIN")
    db.sql(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    slot, writer = db.create_slot(), db.connect().cursor()
    # The padding fills the server's memory with few rows, and is left out of the stream.
    rows = "INSERT INTO t SELECT g, repeat('x', 7000) FROM generate_series({}, {}) g;".format
    steps = [
        f"BEGIN; {rows(1, 12)} SAVEPOINT s; {rows(13, 30)}",
        f"ROLLBACK TO s; {rows(31, 32)} COMMIT; BEGIN; {rows(41, 60)}",
        f"ROLLBACK; {rows(61, 61)}",
    ]
    data = b""
    with slot.stream("streaming=on", "exclude-columns=t(pad)") as cursor:
        for step in steps:
            writer.execute(step)
            data += b"".join(each.payload for each in messages_until(cursor, db.lsn()))
    return data


def two_phase(server):
    db = server.create_database()
    slot = db.create_slot(two_phase=True)
    db.psql("""
        CREATE TABLE t (id int PRIMARY KEY);
        BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'kept';
        BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'undone';
        INSERT INTO t VALUES (3);
    """)
    first = receive(slot)
    db.psql("ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'kept';")
    return first + receive(slot)


def partitions_and_ddl(server):
    db = server.create_database()
    db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    script = """
        CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
        CREATE TABLE p1 (v text, id int NOT NULL);
        ALTER TABLE p ATTACH PARTITION p1 DEFAULT;
        BEGIN;
        SELECT pg_changelog_set_context('{"ticket": 7}');
        INSERT INTO p VALUES (1, 'a');
        COMMIT;
        TRUNCATE p1;
        TRUNCATE p;
        ALTER TABLE p DETACH PARTITION p1;
        DROP TABLE p;
    """
    return record(db, script)


def cut_and_restarted(server):
    script = """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        INSERT INTO t VALUES (1);
        INSERT INTO t SELECT g, md5(g::text) FROM generate_series(2, 50) g;
        INSERT INTO t VALUES (51);
        INSERT INTO t VALUES (52);
    """
    run = record(server.create_database(), script, "max-frame-size=1kB")
    offsets = [frame.offset for frame in frames(run)]
    # Cut in a payload, twice in a start frame, after a part, and in the last frame's header.
    cuts = [offsets[2] + 40, 3, 20, offsets[3], offsets[-1] + 4]
    return b"".join(run[:cut] for cut in cuts)


def _small_transactions(server):
    db = server.create_database()
    db.sql("""CREATE EXTENSION pg_changelog; CREATE TABLE a (id int PRIMARY KEY, v text, n int);
        CREATE TABLE b (id int, at date); ALTER TABLE b REPLICA IDENTITY FULL;
        INSERT INTO a VALUES (0, 'first', 0); INSERT INTO b VALUES (0)""")
    slot = db.create_slot()
    for i in range(1, 61):
        statements = [
            f"INSERT INTO a VALUES ({i}, 'row {i % 3}')",
            f"UPDATE b SET id = {i}, at = date '2026-01-01' + {i // 4}",
            f"UPDATE a SET n = {i} WHERE id IN (0, {i})",
            *[f"DELETE FROM a WHERE id = {i}"] * (i % 5 == 0),
            *["SELECT pg_logical_emit_message(true, 'note', 'text')"] * (i % 7 == 0),
            *[f"""SELECT pg_changelog_set_context('{{"n": {i}}}')"""] * (i > 50 and i % 2),
        ]
        db.sql(";".join(statements))
    return slot.get()


def small_transactions(server):
    return b"".join(_small_transactions(server))


def blocks(server):
    with tempfile.TemporaryDirectory() as folder, Writer(Path(folder), pack="on") as writer:
        sent = _small_transactions(server)
        writer.append([*sent[:30], *sent, sent[0]])  # A START frame ends a block.
        writer.sync()
        return segments(Path(folder))[0].read_bytes()


def make_packed_log(server):
    """A segment without blocks, one that was packed after it ended, and one packed at once."""
    log, sent = GOLDEN / "packed-log", _small_transactions(server)
    with Writer(log, segment_size="2kB") as writer:
        for frame in sent:
            writer.append([frame])
            if len(segments(log)) < 3:
                writer.set(pack="on" if len(segments(log)) == 2 else "off")
                writer.sync()
            else:
                writer.set(segment_size="1MB")
        writer.append(sent[:1])
        writer.sync()
        while writer.pack():
            pass
    printed = changelog("cat", log, "--format", "jsonl", "--text").stdout
    (GOLDEN / "answers" / "packed-log.jsonl").write_text(printed)


RECIPES = [
    small_transactions,
    blocks,
    *(operations, cells, vectors, wide_bitmaps, raw_bytes, parts_and_pieces, escaping),
    *(streaming, two_phase, partitions_and_ddl, cut_and_restarted),
]


def main():
    server = Server()
    try:
        if not (GOLDEN / "packed-log").exists():
            make_packed_log(server)
        for recipe in RECIPES:
            file = GOLDEN / f"{recipe.__name__.replace('_', '-')}.bin"
            if file.exists():
                continue
            data = recipe(server)
            printed = changelog(
                "cat", "-", "--format", "jsonl", "--text", stdin=data
            ).stdout.encode()
            if [json.loads(line) for line in printed.splitlines()] != json_lines(data):
                raise SystemExit(f"the two decoders disagree on {file.name}")
            file.write_bytes(data)
            file.with_suffix(".jsonl").write_bytes(printed)
            print(f"{file.name}: {len(data)} bytes")
    finally:
        server.remove()


if __name__ == "__main__":
    main()
