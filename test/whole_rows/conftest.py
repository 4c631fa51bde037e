import pytest

pytest.register_assert_rewrite("whole_rows.twins")

from capture.conftest import injector  # noqa: E402, F401
from pgoutput.conftest import capture, new_capture, new_hosted, probe  # noqa: E402, F401
from whole_rows.twins import Twins  # noqa: E402


@pytest.fixture(params=["pg_changelog", "pgoutput"])
def new_twins(request, db, new_capture, new_hosted):  # noqa: F811
    """new_twins(*flags) gives Twins, with each of the two plugins."""
    make = new_hosted if request.param == "pgoutput" else new_capture
    return lambda *flags: Twins(make(db, "--whole-rows", "kept.*", *flags))


@pytest.fixture
def twins(db, new_capture):  # noqa: F811
    return Twins(new_capture(db, "--whole-rows", "kept.*"))
