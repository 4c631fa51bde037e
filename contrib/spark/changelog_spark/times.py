"""Lengths of time in the job's options.

The package pg-changelog reads them if it is installed. Spark's own spellings need no package.
"""

import re

try:
    from pg_changelog._native import parse_duration

    _HAS_PACKAGE = True
except ImportError:
    _HAS_PACKAGE = False

# The options of Spark's sources that are times.
TIME_OPTIONS = ("maxfileage", "maxtriggerdelay")


def _milliseconds(text: str) -> int | None:
    """None leaves the text to Spark, which would read a capital M as minutes."""
    if re.search(r"\d\s*M(?![A-Za-z])", text):
        raise ValueError("M may mean minutes or months; write 6min or 180d, for example")
    try:
        return parse_duration(text) // 1000 if _HAS_PACKAGE else None
    except ValueError:
        return None


def option(text: str) -> str:
    """As the options of Spark's sources take it."""
    found = _milliseconds(text)
    return text if found is None else f"{found}ms"


def interval(text: str) -> str:
    """As Spark's trigger takes it."""
    if (found := _milliseconds(text)) is not None:
        return f"{found} milliseconds"
    if re.search(r"\s((milli|micro)?second|minute|hour|day|week)s?\s*$", text, re.IGNORECASE):
        return text
    way_out = "30s" if _HAS_PACKAGE else "'30 seconds', or install the Python package pg-changelog"
    raise ValueError(f"cannot use the interval {text}; write it like {way_out}")
