"""Registration in Unity Catalog.

The server here is a stand-in. It accepts only what the models of the official client accept, which
are generated from the catalog's OpenAPI description.
"""

import json
import re
import threading
import urllib.parse
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from deltalake import DeltaTable, Field
from unitycatalog.client.models import CreateCatalog, CreateSchema, CreateTable
from unitycatalog.delta.internal.serde.delta_data_type_module import _parse_type
from unitycatalog.delta.models.delta_assert_table_uuid import DeltaAssertTableUUID

from lake.harness import AUTO_CDC, HISTORY, Lake

MODELS = {"catalogs": CreateCatalog, "schemas": CreateSchema, "tables": CreateTable}
TOKEN = "a-token"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        entries = self.server.entries
        path = urllib.parse.unquote(self.path).removeprefix("/api/2.1/unity-catalog/")
        kind, _, name = path.partition("/")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "no valid token"}
        if self.command != "POST":
            found = (entries.get if self.command == "GET" else entries.pop)(name, None)
            return (200, found) if found else (404, {})
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if kind == "delta":
            return self.set_columns(".".join(name.split("/")[2::2]), body)
        if not re.fullmatch(r"[a-zA-Z0-9_@-]{1,255}", body["name"]):
            return 400, {"message": "Name cannot contain a period, space, or control characters"}
        assert MODELS[kind].from_dict(body).to_dict() == body
        parent = ".".join(body[key] for key in ("catalog_name", "schema_name") if key in body)
        name = f"{parent}.{body['name']}".lstrip(".")
        if self.server.rival is not None:
            entries[name] = body | self.server.rival
        if name in entries or (parent and parent not in entries):
            return 400, {}
        entries[name] = body | {"table_id": str(uuid.uuid4())}
        return 200, body

    def set_columns(self, name, body):
        if not self.server.sets_columns:
            return 404, {}
        entry, [requirement], [update] = self.server.entries[name], *body.values()
        assert DeltaAssertTableUUID(**requirement).uuid == entry["table_id"]
        assert update["action"] == "set-columns"
        fields = enumerate(_parse_type(update["columns"]).fields)
        entry["columns"] = [{"position": n, "name": f.name, "type_text": ""} for n, f in fields]
        return 200, {}

    def do_GET(self):
        status, body = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def catalog(monkeypatch):
    monkeypatch.setenv("UNITY_CATALOG_TOKEN", TOKEN)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.entries, server.sets_columns = {}, True
        server.rival = None  # Or what differs in the entries that another writer creates first.
        server.section = f'[unity_catalog]\nurl = "http://127.0.0.1:{server.server_port}/"\n'
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def lake(db, tmp_path, catalog):
    lake = Lake(db, tmp_path)
    lake.configure(HISTORY + AUTO_CDC + catalog.section)
    return lake


def test_tables_are_registered_with_their_delta_schemas(db, lake, catalog):
    db.sql(
        """CREATE TABLE t (a bool, b smallint, c int, d real, e float8, f numeric(5,2), g bytea,
        h date, i timestamp, j int[], k uuid)"""
    )
    lake.sync()
    assert sorted(catalog.entries) == [
        *("main", "main.cdc", "main.cdc.t_changes", "main.now", "main.now.t")
    ]
    entry = catalog.entries["main.cdc.t_changes"]
    fields = [Field.from_json(column["type_json"]) for column in entry["columns"]]
    assert fields == DeltaTable(entry["storage_location"]).schema().fields
    assert [column["type_text"] for column in entry["columns"][:11]] == [
        *("boolean", "smallint", "int", "float", "double", "decimal(5,2)", "binary", "date"),
        *("timestamp_ntz", "array<int>", "string"),
    ]

    db.sql("ALTER TABLE t ADD added int; INSERT INTO t DEFAULT VALUES")
    lake.sync()
    assert catalog.entries["main.cdc.t_changes"] is entry
    lake.configure(f"{HISTORY}{catalog.section}update_columns = true")
    lake.sync()
    assert catalog.entries["main.cdc.t_changes"] is entry
    assert entry["columns"][-1]["name"] == "added"

    catalog.sets_columns = False
    db.sql("ALTER TABLE t ADD later int")
    lake.sync()
    assert "later" in [each["name"] for each in catalog.entries["main.cdc.t_changes"]["columns"]]


def test_another_writer_registers_each_entry_first(db, lake, catalog):
    catalog.rival = {}
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    assert len(catalog.entries) == 5

    catalog.rival = {"storage_location": "s3://elsewhere/u"}
    db.sql("CREATE TABLE u AS SELECT 1 AS id")
    assert "already has a table main.now.u elsewhere" in lake.sync(status=1)


def test_a_name_that_the_catalog_refuses_is_named(db, lake, catalog):
    db.sql('CREATE TABLE "é$" AS SELECT 1 AS id')
    said = lake.sync(status=1)
    assert 'set a target in place of "é$"' in said and "token" not in said


def test_a_refusal_is_reported_and_holds_up_no_data(db, lake, catalog, monkeypatch):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    foreign = {"storage_location": "s3://elsewhere/t", "columns": []}
    catalog.entries["main.now.t"] = foreign
    lake.configure(f"{HISTORY}{AUTO_CDC}{catalog.section}update_columns = true")
    assert "already has a table main.now.t elsewhere" in lake.sync(status=1)
    assert catalog.entries["main.now.t"] is foreign

    monkeypatch.setenv("UNITY_CATALOG_TOKEN", "wrong")
    db.sql("INSERT INTO t VALUES (2)")
    assert "401" in lake.sync(status=1)
    lake.assert_current("t", "now/t")
