import pytest

from lake.harness import Lake


@pytest.fixture
def lake(db, tmp_path):
    """Configured with [change_history] alone. Its slot is made by the first capture."""
    return Lake(db, tmp_path)
