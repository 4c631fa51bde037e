"""Changes from the records of changelog-kinesis, which are Kafka's messages in one piece."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from changelog_spark.kafka import changes_of_messages

RECORD = "op string, source string, key string, headers map<string, string>"


@dataclass(frozen=True)
class KinesisSource:
    name: str
    options: Mapping[str, str]

    def stream(self, spark: SparkSession) -> DataFrame:
        """Spark itself has no such source. These are the options of that in Databricks."""
        options = {"initialPosition": "trim_horizon", **self.options, "streamName": self.name}
        return spark.readStream.format("kinesis").options(**options).load()

    def changes(self, batch: DataFrame) -> DataFrame:
        record = F.from_json(F.col("data").cast("string"), RECORD, {"mode": "FAILFAST"})
        headers = record["headers"]
        position = headers["changelog.lsn"], headers["changelog.seq"], record["op"]
        messages = batch.where(record["op"] != "m").select(
            F.when(record["source"].isNull(), ".ddl").otherwise(F.lit(self.name)).alias("topic"),
            record["key"].alias("key"),
            F.col("data").alias("value"),
            F.map_entries(headers).alias("headers"),
            F.array(*position).alias("position"),
        )
        return changes_of_messages(messages.dropDuplicates(["position"]))
