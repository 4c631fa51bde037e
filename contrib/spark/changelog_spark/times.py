"""Lengths of time in the job's options."""

import re

# The options of Spark's sources that are times. Spark reads a capital M in them as minutes.
TIME_OPTIONS = ("maxfileage", "maxtriggerdelay")

_WORDS = {
    "ms": "milliseconds",
    "s": "seconds",
    "m": "minutes",
    "min": "minutes",
    "h": "hours",
    "d": "days",
}


def unambiguous(text: str) -> str:
    if found := re.search(r"(\d*\.?\d+)\s*M(?![A-Za-z])", text):
        raise ValueError(
            f"M may mean minutes or months; write {found[1]}min or {float(found[1]) * 30:.12g}d"
        )
    return text


def interval(text: str) -> str:
    """In the words that Spark's trigger takes."""
    short = rf"(\d)\s*({'|'.join(_WORDS)})(?![A-Za-z])"
    return re.sub(short, lambda found: f"{found[1]} {_WORDS[found[2]]} ", unambiguous(text)).strip()
