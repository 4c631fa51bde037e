"""Compares changes."""

from support.programs import read_changes


def changes(capture, *without):
    found = read_changes(capture.log)
    return [{key: value for key, value in each.items() if key not in without} for each in found]


def assert_same(got, wanted):
    for one, other in zip(got, wanted, strict=False):
        assert {k: v for k, v in one.items() if other.get(k) != v} == {
            k: v for k, v in other.items() if one.get(k) != v
        }, other
    assert len(got) == len(wanted)
