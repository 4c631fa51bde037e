"""No function, constant, option or flag that has been released goes away or changes."""

from format.interfaces import frozen, interfaces


def test_interfaces():
    present = interfaces()
    assert sorted(frozen() - present) == [], "programs depend on these; see docs/compatibility.md"
    assert sorted(present - frozen()) == [], "record these as test/format/interfaces.py says"
