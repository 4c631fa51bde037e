"""The real Flink runs the manual's recipe."""

import re
from collections import Counter
from pathlib import Path

from integration.kafka.harness import QUICK_JAVA, maven_jars
from support.programs import ROOT, run

PARTS = "clients table-api-java table-planner-loader table-runtime json connector-base"


def flink(*statements):
    jars = maven_jars(
        *(f"org.apache.flink:flink-{part}:2.2.1" for part in PARTS.split()),
        "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",
    )
    program = Path(__file__).with_name("Flink.java")
    return run("java", *QUICK_JAVA, "-cp", f"{jars}/*", program, *statements).stdout.splitlines()


def test_the_recipe_survives_a_snapshot_and_a_reload(db, pipeline):
    section = (ROOT / "docs/kafka.md").read_text().partition("\n## Flink\n")[2]
    flags = re.search(r"changelog-kafka .*--topic-prefix shop (.*)", section)[1].split()
    table = re.search(r"```flinksql\n(.*?);", section, re.S)[1]
    setting = re.search(r"Also set `(\S+)` to `true`", section)[1] + "=true"
    table = table.replace("127.0.0.1:9092", pipeline.broker.address)
    table = table.replace("WITH (", "WITH ('scan.bounded.mode' = 'latest-offset',")

    db.sql("""CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric(12, 2));
        ALTER TABLE orders REPLICA IDENTITY FULL;
        INSERT INTO orders SELECT g, 'new', g / 2.0 FROM generate_series(1, 3) AS g""")
    pipeline.capture()
    db.sql("UPDATE orders SET status = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2")
    db.sql("ALTER TABLE orders ALTER total TYPE numeric(12, 2) USING 2 * total")
    assert sum(each.value["op"] == "r" for each in pipeline.deliver(*flags) if each.value) == 5
    by_recipe = table.replace("shop.", f"{pipeline.prefix}.")
    pipeline.prefix = pipeline.broker.new_prefix()
    pipeline.deliver("--decimals", "string")
    with_truncates = table.replace("shop.", f"{pipeline.prefix}.").replace(
        "TABLE orders", "TABLE t"
    )

    *lines, last = flink(
        setting, by_recipe, with_truncates, "SELECT * FROM orders", "SELECT * FROM t"
    )
    lines = [line for line in lines if line != "+I[OK]"]
    added, removed = (Counter(line[2:] for line in lines if line[0] == sign) for sign in "+-")
    assert added - removed == {"[1, paid, 1.00]": 1, "[3, new, 3.00]": 1}
    assert 'Unknown "op" value "t"' in last
