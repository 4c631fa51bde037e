"""One Kinesis stream: its limits, and the requests that put records into it."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from pg_changelog._command import CommandError

MOST_RECORDS = 500
MOST_BYTES = 5 << 20
"""Both are for one request. A larger record, where the stream takes one, goes alone."""

_USUAL_RECORD_KIB = 1024
_SHARD_RECORDS, _SHARD_BYTES = 1000, 1 << 20  # each second
_LOOK_AGAIN_SECONDS = 60
_THROTTLES = {"ProvisionedThroughputExceededException", "KMSThrottlingException"}
_PASSING = {*_THROTTLES, "LimitExceededException", "ThrottlingException", "InternalFailure"}
_CONNECTION_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError)

Record = tuple[str, bytes, int, bool]
"""Its partition key, data and LSN, and whether it adds a row to a table without a key."""


class Passing(CommandError):
    """Trying again may help."""


def size_of(record: Record) -> int:
    return len(record[0].encode()) + len(record[1])


def shard_seconds(record: Record) -> float:
    """How much of a shard's allowance for one second it takes."""
    return max(1 / _SHARD_RECORDS, size_of(record) / _SHARD_BYTES)


class Stream:
    def __init__(self, name: str, endpoint: str | None, region: str | None) -> None:
        self.name = name
        # boto3 must not repeat a request by itself, or nothing would tell of an outage.
        config = Config(
            connect_timeout=10,
            read_timeout=30,
            retries={"total_max_attempts": 1},
            parameter_validation=False,
        )
        try:
            self._client = boto3.client("kinesis", region, endpoint_url=endpoint, config=config)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise CommandError(str(error), "check --region and --endpoint") from None
        self.largest_record = _USUAL_RECORD_KIB << 10
        self._shards = 1
        self._looked = -math.inf
        self._free_at = 0.0

    def look(self) -> None:
        """Learns the stream's limits, which change when it is scaled."""
        if time.monotonic() - self._looked >= _LOOK_AGAIN_SECONDS:
            summary = self._call("describe_stream_summary")["StreamDescriptionSummary"]
            if summary["StreamStatus"] == "CREATING":
                raise Passing(f"the stream {self.name} is still being created")
            self.largest_record = summary.get("MaxRecordSizeInKiB", _USUAL_RECORD_KIB) << 10
            self._shards, self._looked = max(summary["OpenShardCount"], 1), time.monotonic()

    @property
    def most_bytes(self) -> int:
        """For one request, which may not bring more than the shards take in a second."""
        return min(MOST_BYTES, self._shards * _SHARD_BYTES)

    @property
    def pause(self) -> float:
        """The seconds until the shards have taken what they were sent."""
        return self._free_at - time.monotonic()

    def put(self, records: Sequence[Record]) -> list[str | None]:
        """Returns for each record None, or why it was not stored."""
        # Keys are spread over the shards, but all records of one key go to the same.
        by_key: defaultdict[str, float] = defaultdict(float)
        for record in records:
            by_key[record[0]] += shard_seconds(record)
        seconds = max(sum(by_key.values()) / self._shards, *by_key.values())
        self._free_at = time.monotonic() + seconds
        entries = [{"PartitionKey": record[0], "Data": record[1]} for record in records]
        results = self._call("put_records", Records=entries)["Records"]
        if len(results) != len(records):
            raise Passing(f"Kinesis answered for {len(results)} of {len(records)} records")
        return [result.get("ErrorCode") for result in results]

    def _call(self, operation: str, **parameters: Any) -> Any:
        try:
            return getattr(self._client, operation)(StreamName=self.name, **parameters)
        except exceptions.ClientError as error:
            code = error.response["Error"].get("Code")
            if code in _PASSING or error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                raise Passing(str(error)) from None
            hint = "check that it exists, and that kinesis:DescribeStreamSummary and "
            hint += "kinesis:PutRecords are allowed on it"
            raise CommandError(f"cannot use the stream {self.name}: {error}", hint) from None
        except _CONNECTION_ERRORS as error:
            raise Passing(str(error)) from None
        except exceptions.BotoCoreError as error:
            raise CommandError(str(error), "check the AWS credentials") from None
