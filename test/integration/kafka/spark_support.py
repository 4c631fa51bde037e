"""Starting Spark small, and comparing its tables with the source."""

import os
import sys
from collections import Counter
from pathlib import Path

import pyarrow
import pyspark
from deltalake import DeltaTable, QueryBuilder

from integration.kafka.harness import QUICK_JAVA, maven_jars
from support.programs import ROOT

JOB = ROOT / "contrib" / "spark" / "job.py"
SPARK_HOME = Path(pyspark.__file__).parent
ENVIRONMENT = {
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    "SPARK_SCALA_VERSION": "2.13",
    "PYSPARK_PYTHON": sys.executable,
}


def spark_settings(folder):
    jars = maven_jars(
        "io.delta:delta-spark_4.1_2.13:4.4.1",
        f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}",
        "-org.apache.hadoop:*",
        "-org.apache.logging.log4j:*",
        "-org.slf4j:*",
        "-org.scala-lang:scala-library",
    )
    # Spark's own come first, because Delta asks for older versions of some.
    class_path = f"{SPARK_HOME}/jars/*:{jars}/*"
    java = " ".join([*QUICK_JAVA, "-XX:ReservedCodeCacheSize=160m"])
    return {
        "spark.driver.extraClassPath": class_path,
        "spark.executor.extraClassPath": class_path,
        "spark.driver.extraJavaOptions": java,
        "spark.executor.extraJavaOptions": java,
        "spark.driver.memory": "1g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder / "scratch"),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        # For small tables, planning and compiling cost more than running.
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.locality.wait": "0",
    }


def submit_command(settings, *flags):
    words = [word for pair in settings.items() for word in ("--conf", "=".join(pair))]
    return [SPARK_HOME / "bin" / "spark-submit", *words, JOB, *flags]


def submit_environment():
    return os.environ | ENVIRONMENT


def delta_rows(folder, condition="true"):
    """Read by delta-rs, so that Spark does not vouch for itself."""
    delta = DeltaTable(folder)
    result = (
        QueryBuilder().register("t", delta).execute(f"SELECT * FROM t WHERE {condition}").read_all()
    )
    return pyarrow.table(result).to_pylist()


def silver_rows(target, table):
    return delta_rows(target / "silver" / "public" / table)


def assert_silver_equals_source(target, db, table):
    with db.connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        names = [column.name for column in cursor.description]
        expected = Counter(map(repr, cursor.fetchall()))
    rows = silver_rows(target, table)
    assert Counter(repr(tuple(row[name] for name in names)) for row in rows) == expected
    for row in rows:
        assert [name for name in row if not name.startswith("_")] == names
        assert row["_unknown_columns"] is None and row["_rescued"] is None


def bronze_positions(target):
    return [(row["lsn"], row["seq"], row["step"]) for row in delta_rows(target / "bronze")]
