import pytest

from serve.harness import Served


@pytest.fixture
def served(db, tmp_path):
    """The log has the empty table `t`. The server is not started yet."""
    served = Served(db, tmp_path)
    served.commit("CREATE TABLE t (id int PRIMARY KEY, v text)")
    yield served
    if served.process:
        served.stop()
