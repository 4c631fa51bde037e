from repair.conftest import capture, new_capture, probe  # noqa: F401
