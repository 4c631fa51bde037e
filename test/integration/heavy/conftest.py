from pgoutput.conftest import capture, new_capture, new_hosted, probe  # noqa: F401
