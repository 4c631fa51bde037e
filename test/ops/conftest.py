import pytest

pytest.register_assert_rewrite("ops.site")

from ops.site import Site  # noqa: E402


@pytest.fixture
def site(db, tmp_path):
    return Site(db, tmp_path)
