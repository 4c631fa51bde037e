import pytest

from integration.kafka.harness import Broker, Pipeline
from integration.kafka.spark_fixtures import apply, job, spark, target

__all__ = ["apply", "job", "spark", "target"]


@pytest.fixture(scope="session")
def broker():
    """One worker's broker. A test that stops it must start it again."""
    # It looks for overdue transactions every 10 s by default.
    shared = Broker("-c", "transaction.abort.timed.out.transaction.cleanup.interval.ms=500")
    yield shared
    shared.control("remove")


@pytest.fixture
def pipeline(db, broker, tmp_path):
    made = Pipeline(db, broker, tmp_path)
    yield made
    made.close()
