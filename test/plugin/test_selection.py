"""tables, exclude-tables, exclude-columns and watch-columns, in the server and in the reader."""

import pytest

from plugin.library import Reader
from plugin.reading import decode, ids, large_text, outline, read, receive, refusal, without
from support.programs import changelog

SHOP = """
    CREATE SCHEMA sales;
    CREATE TABLE orders (id int PRIMARY KEY, status text, total int, phone text);
    CREATE TABLE sales.orders (id int PRIMARY KEY);
    CREATE TABLE sales.leads (id int PRIMARY KEY);
    CREATE TABLE "Orders" (id int PRIMARY KEY);
    CREATE TABLE users (id int PRIMARY KEY, name text, ssn text DEFAULT 'secret', ssn_old text);
    ALTER TABLE orders REPLICA IDENTITY FULL;
    ALTER TABLE users REPLICA IDENTITY FULL;
"""
WORK = """
    BEGIN;
    INSERT INTO orders VALUES (1, 'new', 10, '555');
    INSERT INTO sales.orders VALUES (2);
    INSERT INTO sales.leads VALUES (3);
    INSERT INTO "Orders" VALUES (4);
    INSERT INTO users VALUES (5, 'Ann', 'secret 1', 'secret 2');
    COMMIT;
    UPDATE orders SET phone = '556';
    UPDATE orders SET status = 'paid';
    UPDATE orders SET total = NULL, phone = '557';
    UPDATE orders SET id = 6;
    UPDATE orders SET status = status;
    UPDATE users SET ssn = 'secret 3';
    DELETE FROM users;
    DELETE FROM orders;
    TRUNCATE sales.leads, users;
    SELECT pg_logical_emit_message(true, 'note', '');
"""


@pytest.fixture(scope="module")
def shop(server):
    db = server.create_database()
    db.psql(SHOP)
    slot = db.create_slot()
    db.psql(WORK)
    yield slot
    server.drop_database(db)


def selected(slot, *options):
    """What the server selects, after checking that the reader selects the same."""
    changes = read(slot, *options)
    filters = dict(option.split("=", 1) for option in options)
    filtered = [change.line for change in Reader(receive(slot), **filters).changes()]
    # The server numbers what it sends, while the reader keeps the numbers that it was sent.
    assert without(filtered, "seq") == without(changes, "seq")
    return changes


def updates(changes, table):
    return [
        each["changed"] for each in changes if each["op"] == "update" and each["table"] == table
    ]


@pytest.mark.parametrize(
    ("options", "inserted"),
    [
        (["tables=public.orders"], [1]),
        (["tables=orders"], [1, 2]),
        (["tables=  PUBLIC . Orders ,Sales.LEADS "], [1, 3]),
        (['tables="Orders"'], [4]),
        (["tables=sales.*"], [2, 3]),
        (["tables=*.orders"], [1, 2]),
        (["tables=public.us*"], [5]),
        (['tables="us*"'], []),
        (["exclude-tables=orders, users"], [3, 4]),
        (["tables=sales.*", "exclude-tables=leads"], [2]),
    ],
)
def test_tables(shop, options, inserted):
    changes = selected(shop, *options)
    assert ids(change for change in changes if change["op"] == "insert") == inserted
    assert changes[-1]["op"] == "message"


def test_truncate_names_only_selected_tables(shop):
    assert outline(selected(shop, "tables=users"))[-3:-1] == ["delete users 5", "truncate users"]


@pytest.mark.parametrize("columns", ["public.users(ssn, ssn_old)", " Users ( SSN* , pin* ) "])
def test_excluded_columns_never_leave_the_server(shop, columns):
    option = f"exclude-columns={columns}"
    changes = [change for change in selected(shop, option) if change.get("table") == "users"]
    assert changes[0]["after"] == changes[-2]["before"] == {"id": "5", "name": "Ann"}
    after_start = b"".join(shop.peek(option, "compression=none")[1:])
    assert b"Ann" in after_start
    assert b"secret" not in after_start
    assert b"ssn" not in after_start


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ("users(snn)", "snn"),
        ('users("SSN")', "SSN"),
        ("user(ssn)", "user"),
        ("sales.users(ssn)", "users"),
        ("users(id)", "id"),
        ("users(i*)", "id"),
    ],
)
def test_mistake_in_excluded_columns_stops_the_stream(shop, columns, named):
    error = refusal(shop, f"exclude-columns={columns}")
    assert named in error.message_primary
    assert error.message_hint


@pytest.mark.parametrize(
    ("rename", "table", "named"),
    [("ssn TO tax_id", "users", "ssn"), ("TO people", "people", "users")],
)
def test_rename_does_not_leak_an_excluded_column(db, rename, table, named):
    db.sql("CREATE TABLE users (id int PRIMARY KEY, ssn text)")
    slot = db.create_slot()
    db.sql("INSERT INTO users VALUES (1, 'secret')")
    assert ids(read(slot, "exclude-columns=users(ssn)")) == [1]
    db.sql(f"ALTER TABLE users RENAME {rename}; INSERT INTO {table} VALUES (2, 'secret')")
    assert named in refusal(slot, "exclude-columns=users(ssn)").message_primary


def test_excluded_column_stays_out_of_reloads_and_fill_values(db):
    db.psql("""
        CREATE TABLE users (id int PRIMARY KEY, n int);
        INSERT INTO users VALUES (1, 1);
        ALTER TABLE users ADD ssn text DEFAULT 'secret';
    """)
    slot = db.create_slot()
    db.psql("UPDATE users SET n = 2; ALTER TABLE users ALTER n TYPE bigint;")
    assert b"secret" in receive(slot, "compression=none")
    data = receive(slot, "exclude-columns=users(ssn)", "compression=none")
    assert outline(decode(data)) == ["update users 1", "truncate users rewrite", "snapshot users 1"]
    assert b"secret" not in data


def test_watch_columns_skips_only_updates_of_other_columns(shop):
    everything = read(shop)
    changes = selected(shop, "watch-columns=public.orders(Status, total)")
    assert updates(changes, "orders") == [["status"], ["total", "phone"], ["id"]]
    assert len(changes) == len(everything) - 2


def test_watched_column_may_be_excluded(shop):
    changes = read(shop, "watch-columns=users(ssn)", "exclude-columns=users(ssn)")
    assert updates(changes, "users") == [[]]


def test_missing_watched_column_warns_and_delivers_everything(db):
    db.psql(SHOP)
    slot = db.create_slot()
    db.psql(WORK)
    option = "watch-columns=public.orders(status, totl)"
    assert selected(slot, option) == read(slot)
    slot.peek(option)
    [warning] = db.connection.notices
    assert warning.startswith("WARNING")
    assert "totl" in warning


def test_watch_columns_delivers_where_the_bitmap_is_not_exact(db):
    db.psql(f"""
        CREATE TABLE t (id int PRIMARY KEY, amount int, phone text, body text);
        INSERT INTO t VALUES (1, 1, 'a', {large_text()});
    """)
    slot = db.create_slot()
    db.psql("""
        UPDATE t SET phone = 'b';
        ALTER TABLE t REPLICA IDENTITY NOTHING;
        UPDATE t SET phone = 'c';
        ALTER TABLE t REPLICA IDENTITY FULL;
        UPDATE t SET phone = 'd';
    """)
    for watched in "amount", "body":
        changes = selected(slot, f"watch-columns=t({watched})")
        assert [change["after"]["phone"] for change in changes] == ["b", "c"]


def test_selection_follows_renames(db):
    db.sql("CREATE SCHEMA a; CREATE TABLE a.t (id int)")
    slot = db.create_slot()
    db.psql("""
        INSERT INTO a.t VALUES (1);
        ALTER SCHEMA a RENAME TO b;
        INSERT INTO b.t VALUES (2);
        ALTER TABLE b.t RENAME TO u;
        INSERT INTO b.u VALUES (3);
    """)
    assert ids(selected(slot, "tables=b.t")) == [2]


def test_cat_has_the_filters_of_the_server(shop):
    data = receive(shop)
    for name, value in ("tables", 'sales.*, "Orders"'), ("watch-columns", "public.orders(total)"):
        assert without(decode(data, f"--{name}", value), "seq") == without(
            read(shop, f"{name}={value}"), "seq"
        )
    warned = changelog("cat", "-", "--watch-columns", "public.orders(totl)", stdin=data)
    assert "totl" in warned.stderr
