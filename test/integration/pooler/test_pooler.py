"""Through PgBouncer, no command leaves anything on the session that an application gets next."""

import os
import shutil
import socket
import subprocess

import pytest

from apply.harness import Copy
from ops.site import Site
from support.programs import wait_until
from views.harness import Views

SESSION = """
    SELECT (SELECT array_agg(name) FROM pg_settings
            WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')),
           (SELECT array_agg(proname) FROM pg_proc WHERE pronamespace = pg_my_temp_schema()),
           (SELECT array_agg(name) FROM pg_prepared_statements),
           (SELECT array_agg(relname) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
           (SELECT array_agg(objid) FROM pg_locks WHERE pid = pg_backend_pid() AND objsubid = 2),
           current_setting('statement_timeout'), (SELECT count(*) FROM orders)
"""


@pytest.fixture
def pooler(db, tmp_path, request):
    """The port of a transaction pooler that has two connections to the server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    password = db.env["PGPASSWORD"]
    settings = f"""[databases]
{db.name} = host=127.0.0.1 port={db.server.port} user=postgres password={password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
{getattr(request, "param", "ignore_startup_parameters = replication")}
"""
    (tmp_path / "pool.ini").write_text(settings)
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    user = ["-u", "nobody"] if os.geteuid() == 0 else []

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-q", *user, tmp_path / "pool.ini"]) as process:
        try:
            wait_until(listens, "PgBouncer to listen")
            yield port
        finally:
            process.kill()


def assert_nothing_stays(db, pooler):
    for _ in range(2):  # Each stays in its transaction, so they get both of the server's sessions.
        application = db.connect(port=pooler).cursor()
        application.execute(f"BEGIN; {SESSION}")
        assert application.fetchone() == (None, None, None, None, None, "30s", 1)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["status"], 0),
        (["doctor"], 1),
        (["verify"], 1),
        (["resnapshot", "orders"], 1),
        (["capture", "--once", "--slot", "SLOT"], 1),
        (["drop", "--yes"], 0),
    ],
)
def test_nothing_stays(db, pooler, tmp_path, command, status):
    db.sql(f"ALTER DATABASE {db.name} SET statement_timeout = '30s'")
    db.sql("CREATE TABLE orders AS SELECT 1 AS id")
    site = Site(db, tmp_path)
    site.capture()

    words = [site.slot if word == "SLOT" else word for word in command]
    done = site.run(*words, "-p", pooler, status=status)
    assert status == 0 or "not through a pooler" in " ".join((done.stdout + done.stderr).split())
    assert_nothing_stays(db, pooler)
    wait_until(
        lambda: not db.sql("SELECT 1 FROM pg_replication_slots WHERE temporary"),
        "no temporary slot",
    )


def test_any_process_id_that_the_pooler_makes_up(db, pooler, tmp_path):
    """Half of them are negative."""
    db.sql("CREATE TABLE orders AS SELECT 1 AS id")
    site = Site(db, tmp_path)
    site.capture()
    for _ in range(16):
        assert "not through a pooler" in site.run("verify", "-p", pooler, status=1).stderr


@pytest.mark.parametrize("pooler", [""], ids=["default-settings"], indirect=True)
def test_apply_and_its_stream_tables(db, pooler, create_database, new_capture):
    """Behind a pooler there is no lock to keep a second apply out, so that takes over."""
    db.sql(f"ALTER DATABASE {db.name} SET statement_timeout = '30s'")
    db.dsn += f" port={pooler}"
    copy = Copy(new_capture(create_database()), db)
    views = Views(copy)
    copy.sync(
        """CREATE TABLE orders (id serial PRIMARY KEY, amount int);
        INSERT INTO orders (amount) SELECT generate_series(1, 3000)"""
    )
    views.create("total", "SELECT sum(amount) FROM orders")
    views.sync("UPDATE orders SET amount = 2 * amount", "ALTER TABLE orders ADD note text")

    first = copy.start()
    copy.source.sql("DELETE FROM orders WHERE id > 2")
    copy.capture.once()
    first.until(lambda: db.value("SELECT count(*) FROM orders") == 2, "the rows are deleted")
    copy.once("--subscriber", "second")
    copy.source.sql("DELETE FROM orders WHERE id = 2")
    copy.capture.once()
    assert first.wait() == 1
    assert "another apply" in first.said()

    copy.once("--subscriber", "second")
    copy.verify()
    views.assert_right()
    assert_nothing_stays(db, pooler)
