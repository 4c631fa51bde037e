import itertools
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("capture.harness")

from capture.harness import Capture  # noqa: E402
from support.programs import run  # noqa: E402


def preloadable(folder, name):
    library = folder / f"{name}.so"
    source = Path(__file__).with_name(f"{name}.c")
    flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", "-ldl"]
    run(os.environ.get("CC", "cc"), source, *flags, "-o", library)
    return library


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    return preloadable(tmp_path_factory.mktemp("probe"), "probe")


@pytest.fixture(scope="session")
def injector(tmp_path_factory):
    return preloadable(tmp_path_factory.mktemp("inject"), "inject")


@pytest.fixture
def new_capture(tmp_path, probe, create_database, start_server):
    """new_capture(db, *flags) gives a Capture, whose processes end before the database does."""
    numbers = itertools.count(1)
    with ExitStack() as cleanup:

        def create(db, *flags):
            made = Capture(db, tmp_path / f"capture{next(numbers)}", probe, flags)
            cleanup.callback(made.close)
            return made

        yield create


@pytest.fixture
def capture(db, new_capture):
    return new_capture(db)


@pytest.fixture
def role(db):
    """A role that may replicate, and nothing else."""
    name = f"{db.name}_reader"
    db.sql(f"CREATE ROLE {name} LOGIN REPLICATION")
    return name
