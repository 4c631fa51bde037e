from repair.conftest import capture, new_capture  # noqa: F401
