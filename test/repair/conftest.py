import pytest

pytest.register_assert_rewrite("repair.harness")

from capture.conftest import capture, new_capture, probe, role  # noqa: E402, F401
