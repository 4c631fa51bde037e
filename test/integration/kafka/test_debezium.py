"""Our messages beside those of the real Debezium, for the same changes."""

import base64
import json
import subprocess
from decimal import Decimal
from pathlib import Path

from integration.kafka.harness import QUICK_JAVA, maven_jars
from support.programs import wait_until

HERE = Path(__file__).parent
DEBEZIUM = "3.7.1.Final"

# What docs/kafka.md lists as different: (id, column) -> (Debezium's, ours).
DIFFERENT_VALUES = {
    (3, "bit12"): ("AQ==", "AQA="),
    (3, "varbit"): ("", "AAA="),
    (4, "bit12"): ("", "AAA="),
    (4, "timestamp"): (2**63 - 1, 9223372036825200000),
}


class Debezium:
    def __init__(self, pipeline, file):
        db, prefix = pipeline.db, pipeline.prefix
        jars = maven_jars(
            f"io.debezium:debezium-embedded:{DEBEZIUM}",
            f"io.debezium:debezium-connector-postgres:{DEBEZIUM}",
            "org.slf4j:slf4j-simple:1.7.36",
        )
        settings = {
            "name": prefix,
            "topic.prefix": prefix,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "database.hostname": "127.0.0.1",
            "database.port": db.server.port,
            "database.user": "postgres",
            "database.password": db.env["PGPASSWORD"],
            "database.dbname": db.name,
            "bootstrap.servers": pipeline.broker.address,
            "plugin.name": "pgoutput",
            "skipped.operations": "none",
            "converter.schemas.enable": "true",
        }
        java = ["java", "-Xmx256m", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", *QUICK_JAVA]
        java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        words = [f"{name}={value}" for name, value in settings.items()]
        self.file = file
        with open(file, "wb") as output:
            self.process = subprocess.Popen(
                [*java, "-cp", f"{jars}/*", HERE / "Debezium.java", *words],
                stdin=subprocess.PIPE,
                stdout=output,
            )

    def records_until(self, topic):
        def arrived():
            assert self.process.poll() is None
            records = [json.loads(line) for line in self.file.read_bytes().split(b"\n")[:-1]]
            return any(record["topic"].endswith(topic) for record in records) and records

        return wait_until(arrived, f"Debezium to write to {topic}")


def numbers_by_value(value):
    """Debezium strips the trailing zeros of a numeric without a scale; we keep them."""
    if isinstance(value, list):
        return [numbers_by_value(item) for item in value]
    if isinstance(value, dict) and "scale" in value:
        unscaled = int.from_bytes(base64.b64decode(value["value"]), "big", signed=True)
        return Decimal(f"{unscaled}e-{value['scale']}")
    return value


def compare_rows(theirs, ours):
    assert list(ours) == list(theirs)
    for name in theirs:
        pair = numbers_by_value(theirs[name]), numbers_by_value(ours[name])
        if name == "hstore" and theirs[name]:  # Its keys have no order.
            pair = json.loads(theirs[name]), json.loads(ours[name])
        if (ours.get("id"), name) in DIFFERENT_VALUES:
            assert pair == DIFFERENT_VALUES[ours["id"], name]
        else:
            assert pair[0] == pair[1] and type(pair[0]) is type(pair[1]), (ours.get("id"), name)


def compare_envelopes(theirs, ours):
    assert ours.keys() == theirs.keys()
    assert ours["source"].keys() == theirs["source"].keys()
    for name in ("op", "transaction", "message"):
        assert ours.get(name) == theirs.get(name)
    same = ["connector", "name", "db", "schema", "table", "xmin", "origin", "origin_lsn"]
    if ours["op"] != "r":
        same += ["snapshot", "txId", "ts_ms", "ts_us", "ts_ns"]
    for name in same:
        assert ours["source"][name] == theirs["source"][name], name

    if ours["op"] == "d" and ours["source"]["table"] == "large":
        # Debezium makes up the columns that the WAL lacks.
        assert ours["before"] == {"id": theirs["before"]["id"]}
    else:
        assert ours.get("before") == theirs.get("before")
    if theirs.get("after") is None:
        assert ours.get("after") is None
    else:
        compare_rows(theirs["after"], ours["after"])


def plain(schema):
    """The log has neither a column's default nor an enum's labels."""
    own = {name: part for name, part in schema.items() if name != "default"}
    if own.get("name") == "io.debezium.data.Enum":
        own = {name: own[name] for name in ("type", "optional", "field") if name in own}
    if "items" in own:
        own["items"] = plain(own["items"]) | {"optional": True}
    return own


def compare_schemas(theirs, ours, payload):
    for their, our in zip(theirs["fields"], ours["fields"], strict=True):
        if their["field"] in ("before", "after"):
            their["fields"] = list(map(plain, their["fields"]))
            for field in their["fields"] if (row := payload[their["field"]]) else ():
                field["optional"] |= field["field"] not in row
        assert our == their
    assert json.dumps(ours) == json.dumps(theirs)


def without_schema(text):
    return text and text.partition(',"payload":')[2].removesuffix("}")


def test_messages_equal_debeziums(pipeline, db, tmp_path):
    db.psql(HERE / "types.sql")
    db.sql("INSERT INTO whole VALUES ('é 😀 \t\x01', 0, 'from the snapshot')")
    db.sql("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
    pipeline.capture()
    debezium = Debezium(pipeline, tmp_path / "debezium")
    try:
        debezium.records_until(".whole")
        db.sql("CALL fill_types(); CALL change_rows()")
        records = debezium.records_until(".message")
    finally:
        debezium.process.kill()
        debezium.process.communicate()

    # Debezium also sends a tombstone that has no key, and begins a snapshot without a truncate.
    theirs = [record for record in records if record["key"] or record["value"]]
    theirs.sort(key=lambda record: record["topic"])
    prefix, ours = pipeline.prefix, without_first_truncates(pipeline.deliver())
    pipeline.prefix = pipeline.broker.new_prefix()
    wrapped = without_first_truncates(pipeline.deliver("--schemas"))

    def renamed(text):
        return text and text.replace(f'"{pipeline.prefix}.', f'"{prefix}.')

    assert len(theirs) > 30
    for their, our, full in zip(theirs, ours, wrapped, strict=True):
        assert our.topic == their["topic"]
        assert (our.raw_key and our.raw_key.decode()) == without_schema(their["key"])
        assert renamed(full.raw_key and full.raw_key.decode()) == their["key"]
        for name in ("__debezium.oldkey", "__debezium.newkey"):
            assert our.headers.get(name) == without_schema(their["headers"].get(name))
            assert full.headers.get(name) == our.headers.get(name)
        if their["value"] is None:
            assert our.value is full.value is None
            continue
        expected, found = json.loads(their["value"]), json.loads(renamed(full.raw_value.decode()))
        found["payload"]["source"]["name"] = prefix
        for envelope in our.value, found["payload"]:
            compare_envelopes(expected["payload"], envelope)
        compare_schemas(expected["schema"], found["schema"], found["payload"])


def without_first_truncates(records):
    first = min(record.position[0] for record in records)
    return [r for r in records if r.position[0] > first or r.headers["changelog.op"] != "truncate"]
