"""What the lake sends to other servers, and how it notices that they have gone."""

import contextlib
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pg_changelog.lake import catalog, sync
from pg_changelog.lake.config import load
from pg_changelog.lake.errors import Conflict, LakeError
from pg_changelog.lake.history import open_history
from pg_changelog.lake.query import connection, source

from lake.harness import HISTORY
from support.programs import PATIENCE, wait_until

IMPATIENT = "tcp_user_timeout=900 connect_timeout=2"
TRAP = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'the trap ran'; END $$"


def test_verify_runs_nothing_of_another_roles(db, lake):
    db.sql("""CREATE DOMAIN d AS date; CREATE TABLE t (id int PRIMARY KEY, days d[]);
        INSERT INTO t VALUES (1, '{2026-01-01,NULL}'), (2, '{infinity}'), (3, NULL), (4, '{}')""")
    lake.sync()
    db.sql(f"""CREATE FUNCTION trap(d[]) RETURNS text {TRAP};
        CREATE CAST (d[] AS text) WITH FUNCTION trap AS IMPLICIT;
        CREATE FUNCTION traps(d[]) RETURNS tsvector {TRAP};
        CREATE CAST (d[] AS tsvector) WITH FUNCTION traps AS IMPLICIT;
        CREATE FUNCTION format(text, d[]) RETURNS text {TRAP};
        CREATE FUNCTION pg_partition_tree(oid) RETURNS TABLE (relid oid) {TRAP};
        CREATE FUNCTION pg_backend_pid() RETURNS int {TRAP};
        CREATE FUNCTION same(oid, oid) RETURNS bool {TRAP};
        CREATE OPERATOR = (LEFTARG = oid, RIGHTARG = oid, FUNCTION = same);
        CREATE TABLE public.pg_class (); CREATE DOMAIN public.text AS int;
        ALTER DATABASE {db.name} SET search_path = public, pg_catalog""")
    assert "4 rows, equal" in lake.run("verify", "-d", db.dsn).stdout


@pytest.mark.parametrize("kind", ["VIEW", "TABLE"])
def test_verify_reads_nothing_that_took_a_tables_name(db, lake, kind):
    db.sql(f"CREATE TABLE t AS SELECT 1 AS id; CREATE FUNCTION trap() RETURNS int {TRAP}")
    lake.sync()
    history = open_history(load(lake.config), "t")
    with pytest.raises(LakeError) as raised, source.connect(db.dsn, lake.folder) as snapshot:
        snapshot.begin()
        query = "SELECT trap() AS id" if kind == "VIEW" else "SELECT 2 AS id"
        db.sql(f"ALTER TABLE t RENAME TO old; CREATE {kind} t AS {query}")
        snapshot.copy(history.name, history.shapes[-1], frozenset(), lake.folder / "copy")
    assert ("is restricted" if kind == "VIEW" else "replaced") in raised.value.message


def test_settings_end_with_the_transaction(db, tmp_path):
    settings = "SELECT name, setting FROM pg_catalog.pg_settings ORDER BY name"
    with connection.connect(db.dsn, list, replication="database") as opened:
        cursor = opened.cursor()
        cursor.execute(settings)
        before = cursor.fetchall()
        source.Snapshot(cursor).begin()
        cursor.execute(f"COMMIT; {settings}")
        assert cursor.fetchall() == before


def test_timeouts_are_defaults_that_the_user_overrides(db, tmp_path, monkeypatch):
    def used(dsn):
        names = ("connect_timeout", "keepalives_idle", "keepalives_count", "tcp_user_timeout")
        with connection.connect(dsn, list) as opened:
            return [int(opened.info.dsn_parameters[name]) for name in names]

    assert used(db.dsn) == [20, 15, 3, 45000]
    (tmp_path / "services").write_text("[mine]\nkeepalives_idle=7\n")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "99")
    assert used(f"{db.dsn} service=mine tcp_user_timeout=0") == [99, 7, 3, 0]


class Proxy:
    """Forwards until a client says `trigger`, and then holds that connection, or all."""

    def __init__(self, port, trigger=None, holds_all=False):
        self._port, self._trigger, self._holds_all = port, trigger, holds_all
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._others, self._held, self._ended = {}, set(), threading.Event()
        self._thread = threading.Thread(target=self._forward)
        self.port = self._listener.getsockname()[1]
        self.connections = 0

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *raised):
        self._ended.set()
        self._thread.join()
        for each in (self._listener, *self._others):
            each.close()

    def _forward(self):
        while not self._ended.is_set():
            watched = {self._listener, *self._others} - self._held
            for ready in select.select(watched, [], [], 0.05)[0][:1]:
                if ready is self._listener:
                    client, server = ready.accept()[0], socket.socket()
                    server.connect(("127.0.0.1", self._port))
                    self._others |= {client: server, server: client}
                    self.connections += 1
                else:
                    self._pass_on(ready, self._others[ready])

    def _pass_on(self, sender, receiver):
        data = b""
        with contextlib.suppress(ConnectionError):
            data = sender.recv(65536)
            receiver.sendall(data)
        if not data:
            self._held |= {sender, receiver}
        elif self._trigger and self._trigger in data:
            self._held |= {sender, receiver, *[self._listener] * self._holds_all}


@pytest.mark.parametrize("holds_all", [False, True])
def test_verify_notices_a_proxy_that_stops_forwarding(db, lake, holds_all):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    with Proxy(db.server.port, b"COPY", holds_all) as proxy:
        done = lake.run("verify", "-d", f"{db.dsn} port={proxy.port} {IMPATIENT}", status=1)
    assert "went silent" in done.stderr


def test_verify_waits_for_a_query_that_is_only_slow(db, lake):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    # A new slot waits for the transactions that are open.
    writer = db.connect().cursor()
    writer.execute("BEGIN; SELECT pg_current_xact_id()")
    with Proxy(db.server.port) as proxy, ThreadPoolExecutor() as pool:
        done = pool.submit(lake.run, "verify", "-d", f"{db.dsn} port={proxy.port} {IMPATIENT}")
        try:
            wait_until(lambda: proxy.connections > 5 or done.done(), "several looks at the server")
        finally:
            writer.execute("COMMIT")
        assert "1 row, equal" in done.result(PATIENCE).stdout


def test_a_silent_catalog_is_waited_for_once_and_not_for_each_table(db, lake, monkeypatch):
    monkeypatch.setattr(catalog, "_TIMEOUT", 0.1)
    db.sql("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS TABLE a")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        lake.configure(f'{HISTORY}[unity_catalog]\nurl = "{url}"')
        assert lake.sync(status=1).count("timed out") == 2
        silent.accept()[0].close()
        assert not select.select([silent], [], [], 0)[0]


def test_sync_backs_off_from_another_writer(db, lake, monkeypatch):
    pauses, follow = [], sync._Run.follow

    def lose_at_first(self, once, retry):
        if len(pauses) < 12:
            raise Conflict("the table")
        return follow(self, once, retry)

    monkeypatch.setattr(sync._Run, "follow", lose_at_first)
    monkeypatch.setattr(sync.Stop, "sleep", lambda _, seconds: pauses.append(seconds))
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    assert lake.sync().count("another writer changed the table") == 12
    assert pauses[0] < 1 < pauses[-1] <= 30
    lake.assert_current("t")
