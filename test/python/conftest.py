"""Files and logs for the package to read."""

import pytest

from cli.conftest import record  # noqa: F401
from support.programs import changelog


@pytest.fixture
def capture(db, tmp_path):
    """capture() brings a log up to date with the database, and gives its folder."""

    def catch_up():
        log = tmp_path / "log"
        changelog("capture", "-d", db.dsn, "--slot", db.name, "--log", log, "--once")
        return log

    return catch_up
