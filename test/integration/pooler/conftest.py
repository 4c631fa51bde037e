from capture.conftest import new_capture, probe  # noqa: F401
