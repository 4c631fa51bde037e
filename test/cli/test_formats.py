"""What the table, CSV and JSON Lines formats print, also on a terminal."""

import csv
import io
import json
import os
import pty
import subprocess
import tty
from contextlib import suppress

import pytest

from support.programs import CHANGELOG, changelog, read_changes
from support.slot import messages_until

STATES = """
    CREATE TABLE t (id int PRIMARY KEY, v text);
    ALTER TABLE t ALTER v SET STORAGE EXTERNAL;
    INSERT INTO t VALUES (1, NULL), (2, ''), (3, 'NULL'), (4, '(unchanged)'), (5, 'a, b: c');
    INSERT INTO t VALUES (6, repeat('x', 9000));
    UPDATE t SET id = 7 WHERE id = 6;
    DELETE FROM t WHERE id = 7;
"""
CONTROLS = r"""
    CREATE TABLE U&"t\001B[2J" (U&"c\0007" text, long text);
    INSERT INTO U&"t\001B[2J" VALUES (U&'\001B[31m\000D\000A\007F\009B\202E', repeat('é', 500));
    SELECT pg_logical_emit_message(true, U&'p\001B', '\x1b5d00ff'::bytea);
"""


def change_lines(file):
    lines = changelog("cat", file).stdout.splitlines()
    return [" ".join(line.split()) for line in lines if line.startswith("  ")]


def csv_records(file, *flags):
    printed = changelog("cat", file, "--format=csv", *flags).stdout
    header, *records = csv.reader(io.StringIO(printed, newline=""), strict=True)
    return [dict(zip(header, record, strict=True)) for record in records]


def on_terminal(*args, **env):
    controller, terminal = pty.openpty()
    tty.setraw(terminal)
    shown = b""
    with subprocess.Popen([CHANGELOG, *args], stdout=terminal, env={"TERM": "xterm", **env}) as cat:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of a terminal as EIO.
            while piece := os.read(controller, 65536):
                shown += piece
    os.close(controller)
    assert cat.returncode == 0
    return shown.decode()


def test_table_shows_what_changed(shop):
    assert change_lines(shop) == [
        "insert public.orders id: 1, status: paid, total: 10.50",
        "insert public.orders id: 2, status: new, total: -3",
        "insert public.users id: 1, name: Ada, password: secret",
        "update public.orders id: 1, status: paid → shipped",
        "update public.orders id: 2, total: -3 → 4",
        "delete public.users id: 1",
    ]
    first = read_changes(shop)[0]
    heading = f"{first['lsn']}  {first['time']}  xid {first['xid']}\n"
    assert changelog("cat", shop).stdout.startswith(heading)


def test_states_stay_apart(record):
    file = record(STATES)
    assert [line.partition("v: ")[2] for line in change_lines(file)] == [
        *("NULL", "''", "'NULL'", "'(unchanged)'", "'a, b: c'", "x" * 9000, "(unchanged)", ""),
    ]
    cells = [
        (r["before_state"], r["after_state"], r["after"])
        for r in csv_records(file)
        if r["column"] == "v"
    ]
    assert cells[:3] == [("", "null", ""), ("", "value", ""), ("", "value", "NULL")]
    assert cells[-2:] == [("unknown", "unchanged", ""), ("unknown", "", "")]


def test_table_says_what_is_unknown_and_which_partition_was_emptied(record):
    file = record("""
        CREATE TABLE k (id int PRIMARY KEY, v text);
        CREATE TABLE p (v text) PARTITION BY LIST (v);
        CREATE TABLE p1 PARTITION OF p DEFAULT;
        INSERT INTO k VALUES (1, 'a'); INSERT INTO p VALUES ('a');
        UPDATE k SET v = 'b'; DELETE FROM p; TRUNCATE p1;""")
    assert change_lines(file)[2:] == [
        "update public.k id: 1, v: b (old values unknown)",
        "delete public.p (partition public.p1) (old row unknown)",
        "truncate public.p (only partition public.p1)",
    ]


def test_csv_keeps_its_fields_across_tables_and_shapes(record):
    file = record(r"""
        CREATE TABLE z (); INSERT INTO z DEFAULT VALUES;
        ALTER TABLE z ADD "a,""b" text; INSERT INTO z VALUES (E'x\r\n"y", z');
        TRUNCATE z RESTART IDENTITY CASCADE;
        SELECT pg_logical_emit_message(true, 'text', 'hello');
        SELECT pg_logical_emit_message(true, 'bin', '\x00ff'::bytea);""")
    fields = ("op", "table", "detail", "column", "after_state", "after")
    assert [tuple(r[field] for field in fields) for r in csv_records(file)] == [
        ("insert", "z", "", "", "", ""),
        ("insert", "z", "", 'a,"b', "value", 'x\r\n"y", z'),
        ("truncate", "z", "restart identity, cascade", "", "", ""),
        ("message", "", "text", "", "value", "hello"),
        ("message", "", "bin", "", "bytes", r"\x00ff"),
    ]


def test_ddl_and_context(db, tmp_path):
    db.sql("""
        CREATE EXTENSION pg_changelog;
        CREATE TABLE p (id int) PARTITION BY LIST (id);
        CREATE TABLE "p\n1" PARTITION OF p DEFAULT;
        SELECT pg_changelog_enable_ddl()
    """)
    slot = db.create_slot()
    db.sql("""
        SELECT pg_logical_emit_message(true, 'pg_changelog.context', '{"user":"ada"}');
        ALTER TABLE p DETACH PARTITION "p\n1"
    """)
    file = slot.receive(tmp_path / "t.bin")

    assert change_lines(file) == [r'ddl public.p (partition public."p\n1") detach, by ALTER TABLE']
    assert 'context {"user":"ada"}\n' in changelog("cat", file).stdout
    [ddl_record] = csv_records(file)
    assert (ddl_record["partition_table"], ddl_record["detail"]) == ("p\n1", "detach")
    assert changelog("cat", file, "--format=sql").stdout.splitlines()[-3:] == [
        "BEGIN;",
        r'-- not replayed: detach public."p\n1", a partition of public.p, by ALTER TABLE',
        "COMMIT;",
    ]


def test_csv_guards_formulas_and_not_numbers(db, tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "-1e+", "-A1"]
    harmless = ["-5", "-1.5e-3", "-$1,200.00", "a=b", "'tis", ""]
    db.sql('CREATE TABLE t ("=v" text, n float8)')
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT unnest(%s), -1.5", formulas + harmless)
    file = slot.receive(tmp_path / "t.bin")

    records = csv_records(file)
    assert [r["after"] for r in records[::2]] == ["'" + text for text in formulas] + harmless
    assert {r["column"] for r in records[::2]} == {"'=v"}
    assert {r["after"] for r in records[1::2]} == {"-1.5"}
    assert [r["after"] for r in csv_records(file, "--raw")[::2]] == formulas + harmless


def test_jsonl_values_are_natural_or_text_at_any_length(record):
    file = record("CREATE TABLE t (n int, v text); INSERT INTO t VALUES (7, repeat('é', 500000));")
    assert read_changes(file, text=False)[0]["after"] == {"n": 7, "v": "é" * 500000}
    assert read_changes(file, text=True)[0]["after"]["n"] == "7"


def test_no_format_lets_a_control_character_reach_the_terminal(record):
    file = record(CONTROLS)
    for args in [("inspect",), *(("cat", "-F", f) for f in ("table", "jsonl", "csv", "sql"))]:
        shown = on_terminal(*args, file, NO_COLOR="1")
        assert "[2J" in shown
        assert shown.replace("\n", "").isprintable(), args

    lines = on_terminal("cat", "-F", "jsonl", "--text", file).splitlines()
    assert [json.loads(line) for line in lines] == read_changes(file)
    assert f"'{'é' * 100}'… (800 more bytes)" in on_terminal("cat", file)


@pytest.mark.parametrize(
    ("flags", "env", "colored"),
    [
        ([], {}, True),
        ([], {"NO_COLOR": ""}, True),
        ([], {"NO_COLOR": "1"}, False),
        ([], {"TERM": "dumb"}, False),
        ([], {"PG_COLOR": "never"}, False),
        (["--color=never"], {}, False),
        (["--color=always"], {"NO_COLOR": "1"}, True),
    ],
)
def test_color(shop, flags, env, colored):
    update = "\033[31mpaid\033[0m → \033[32mshipped\033[0m" if colored else "paid → shipped"
    shown = on_terminal("cat", shop, *flags, **env)
    assert update in shown
    assert ("\033" in shown) == colored


def test_uncommitted_changes_come_with_their_outcome(db, tmp_path):
    db.sql("CREATE TABLE t (id int)")
    slot = db.create_slot(two_phase=True)
    db.psql("""
        BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'cli "a"';
        BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'cli b';""")
    file = slot.receive(tmp_path / "t.bin")
    waiting = changelog("cat", file)
    assert waiting.stdout == ""
    assert "note: the input ends before the outcome of 2" in waiting.stderr

    db.psql("""COMMIT PREPARED 'cli "a"'; ROLLBACK PREPARED 'cli b';""")
    slot.receive(file)
    ops = ["insert", "prepare", "insert", "prepare", "commit", "abort"]
    lines = read_changes(file, "--uncommitted")
    assert [line["op"] for line in lines] == ops
    assert (lines[4]["lsn"], lines[4]["gid"]) == (read_changes(file)[0]["lsn"], 'cli "a"')
    assert [r["op"] for r in csv_records(file, "--uncommitted")] == ops
    assert "\n  abort\n" in changelog("cat", file, "--uncommitted").stdout


def test_uncommitted_rollback_says_how_much_is_kept(db, tmp_path):
    db.sql(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    db.sql("CREATE TABLE t (id int)")
    slot = db.create_slot()
    db.sql("BEGIN; INSERT INTO t VALUES (0); SAVEPOINT s")
    db.sql("INSERT INTO t SELECT generate_series(1, 5000)")
    with slot.stream("streaming=on") as cursor:
        messages = messages_until(cursor, db.lsn())
        db.sql("ROLLBACK TO s; INSERT INTO t VALUES (-1); COMMIT")
        messages += messages_until(cursor, db.lsn())
    file = tmp_path / "t.bin"
    file.write_bytes(b"".join(message.payload for message in messages))

    *_, rollback, insert, commit = read_changes(file, "--uncommitted")
    assert (rollback["op"], rollback["kept"]) == ("rollback", 1)
    assert (insert["seq"], insert["after"], commit["op"]) == (1, {"id": "-1"}, "commit")
    assert csv_records(file, "--uncommitted")[-3]["seq"] == "1"
    assert (
        "rollback  of the changes from seq 1 on" in changelog("cat", file, "--uncommitted").stdout
    )


def test_inspect_counts_changes_and_ranks_columns(record):
    file = record("""
        CREATE TABLE small (id int); CREATE TABLE big (id int PRIMARY KEY, body text);
        INSERT INTO small VALUES (1);
        INSERT INTO big SELECT g, md5(g::text) FROM generate_series(1, 100) g;
        DELETE FROM big WHERE id = 1;""")
    summary, _, sizes = changelog("inspect", file).stdout.partition("\n\n")
    facts = {k: v.strip() for k, _, v in (line.partition(":") for line in summary.splitlines())}
    assert facts["Checksums"] == "all verified"
    assert facts["Bytes read"] == str(file.stat().st_size)
    assert facts["Transactions"] == "3"
    assert facts["Changes"] == "102 (101 insert, 1 delete)"
    rows = [line.split() for line in sizes.splitlines()[2:]]
    assert [row[2] for row in rows] == ["public.big", "body", "id", "public.small", "id"]
    assert int(rows[0][0]) > int(rows[1][0]) >= 3200
