import pytest

pytest.register_assert_rewrite("apply.harness", "repair.harness", "ops.site", "plugin.promises")

from apply.harness import Copy  # noqa: E402
from pgoutput.conftest import capture, new_capture, new_hosted, probe  # noqa: E402, F401


@pytest.fixture
def target(create_database):
    return create_database()


@pytest.fixture
def copy(target, capture):  # noqa: F811
    return Copy(capture, target)


@pytest.fixture
def owner(target):
    """The target's owner, who has no other privilege."""
    name = f"{target.name}_owner"
    target.sql(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {target.name} OWNER TO {name}")
    return name
