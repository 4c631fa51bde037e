"""A unit with two readings is refused wherever a time is taken."""

import pytest

from support.programs import changelog


@pytest.mark.parametrize("value", ["6M", "6 M", "1.5M"])
@pytest.mark.parametrize(
    "command",
    [
        ["capture", "--slot", "s", "--retain-age"],
        ["status", "--max-lag"],
        ["status", "--max-subscriber-lag"],
        ["subscribers", "add", "a"],
    ],
)
def test_minutes_or_months(tmp_path, command, value):
    said = changelog(command[0], "--log", tmp_path, *command[1:], value, status=2).stderr
    assert "M may mean minutes or months" in said
    assert "6min or 180d" in said
