"""A real Kafka Connect worker reads our messages, with Debezium's JDBC sink and transforms."""

import json

from integration.kafka.harness import QUICK_JAVA, maven_jars
from integration.lake.tools import free_ports

CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
FILE_SINK = "org.apache.kafka.connect.file.FileStreamSinkConnector"
COLUMNS = "id int PRIMARY KEY, name text NOT NULL, price numeric(8, 2), day date, at timestamptz"


def start_worker(pipeline, connectors):
    jars = maven_jars(
        "io.debezium:debezium-connector-jdbc:3.5.0.Final",
        *(f"org.apache.kafka:connect-{part}:4.1.2" for part in ("runtime", "json", "file")),
        "org.slf4j:slf4j-simple:1.7.36",
        "org.postgresql:postgresql:42.7.7",
    )
    worker = {
        "bootstrap.servers": pipeline.broker.address,
        "key.converter": CONVERTER,
        "value.converter": CONVERTER,
        "consumer.isolation.level": "read_committed",
        "offset.storage.file.filename": pipeline.folder / "offsets",
        "offset.flush.interval.ms": 200,
        "listeners": f"http://127.0.0.1:{free_ports(1)[0]}",
        "plugin.discovery": "service_load",
    }
    files = []
    for name, settings in {"worker": worker, **connectors}.items():
        named = settings if name == "worker" else {"name": f"{pipeline.prefix}-{name}", **settings}
        files.append(pipeline.folder / f"{name}.properties")
        files[-1].write_text("".join(f"{key}={value}\n" for key, value in named.items()))
    main = "org.apache.kafka.connect.cli.ConnectStandalone"
    return pipeline.spawn(["java", "-Xmx400m", *QUICK_JAVA, "-cp", f"{jars}/*", main, *files])


def to_file(pipeline, table, transform):
    return {
        "connector.class": FILE_SINK,
        "topics": f"{pipeline.prefix}.public.{table}",
        "file": pipeline.folder / table,
        "transforms": "only",
        "transforms.only.type": f"io.debezium.transforms.{transform}",
    }


def test_the_jdbc_sink_and_the_transforms(db, create_database, pipeline):
    db.sql(f"""CREATE TABLE t ({COLUMNS}); INSERT INTO t VALUES (1, 'from the snapshot');
        CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype text, aggregateid text,
            payload jsonb, part int DEFAULT 0)""")
    pipeline.capture()
    db.sql("INSERT INTO t SELECT g, 'é', 1.5, '2026-03-01', now() FROM generate_series(2, 4) g")
    db.sql("UPDATE t SET price = -2 WHERE id = 2; UPDATE t SET id = 5 WHERE id = 3")
    db.sql("DELETE FROM t WHERE id = 4")
    db.sql("INSERT INTO outbox VALUES (gen_random_uuid(), 'order', '7', %s)", '{"total": 3}')
    db.sql(
        "ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET id = id; INSERT INTO t VALUES (6, '')"
    )
    pipeline.deliver("--schemas", "--no-truncates", "--tables", "outbox")
    routed = to_file(pipeline, "outbox", "outbox.EventRouter")
    routed["transforms.only.table.fields.additional.placement"] = "part:partition"
    pipeline.prefix = pipeline.broker.new_prefix()
    pipeline.deliver("--schemas")

    target = create_database()
    target.sql(f"CREATE TABLE t ({COLUMNS})")
    jdbc = {
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "topics": f"{pipeline.prefix}.public.t",
        "connection.url": f"jdbc:postgresql://127.0.0.1:{target.server.port}/{target.name}",
        "connection.username": "postgres",
        "connection.password": target.env["PGPASSWORD"],
        "insert.mode": "upsert",
        "delete.enabled": "true",
        "truncate.enabled": "true",
        "primary.key.mode": "record_key",
        "collection.name.format": "t",
    }
    flat = to_file(pipeline, "t", "ExtractNewRecordState")
    worker = start_worker(pipeline, {"jdbc": jdbc, "flat": flat, "routed": routed})

    def lines(table):
        file = pipeline.folder / table
        return file.read_text().splitlines() if file.exists() else []

    rows = "SELECT * FROM t ORDER BY id"
    worker.wait_for(lambda: target.sql(rows) == db.sql(rows), "an equal table")
    worker.wait_for(lambda: "Struct{id=1,name=from the snapshot}" in lines("t"), "a flat row")
    events = worker.wait_for(lambda: [e for e in lines("outbox") if "total" in e], "an event")
    assert list(map(json.loads, events)) == [{"total": 3}]
