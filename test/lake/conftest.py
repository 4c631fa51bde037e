import pytest

from lake.harness import FORMAT, Lake


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("formats"):
        metafunc.parametrize("table_format", ["delta", "iceberg"])


@pytest.fixture
def table_format():
    return FORMAT


@pytest.fixture
def lake(db, tmp_path, table_format):
    """Configured with [change_history] alone. Its slot is made by the first capture."""
    return Lake(db, tmp_path, format=table_format)
