"""Points in a history, as people type them. The spellings are those of `changelog cat --since`."""

import re
from datetime import UTC, datetime, timedelta, timezone

from pg_changelog import parse_lsn
from pg_changelog.lake import settings

Point = int | datetime | None
"""An LSN, a time, or None for the latest that a history has."""

_CALENDAR = re.compile(
    r"""(?: (?P<date> \d{4}[-/]\d\d?[-/]\d\d?) t? | (?P<day> today|yesterday) )? \s*
    (?: (?<!\d) (?P<clock> \d\d?:\d\d (?::\d\d)? )
        (?: (?<=:\d\d:\d\d) [.,] (?P<fraction> \d+) )? )? \s*
    (?P<zone> z|utc|gmt | (?P<sign>[-+]) (?P<hours>\d\d?) (?: :? (?P<minutes>[0-5]\d) )? )? \s*
    (?P<word> [a-z][a-z/_]* )?""",
    re.VERBOSE | re.ASCII,
)
_AMBIGUOUS = {
    r"\d\d?[-/.]\d\d?[-/.]\d.*": "the order of day, month and year is ambiguous; write YYYY-MM-DD",
    r"\d\d?/\d\d?": "it may be a date or an LSN; write YYYY-MM-DD, or the LSN as X/00000000",
    r"[\d.]+": "a bare number may be many things; write an LSN as 0/1A2B3C8, or add a unit",
    r"-?[\d.]+ *(?i:mo|y).*": "months and years vary in length; write days, or min",
}


def parse_point(typed: str) -> Point:
    """Raises ValueError with the cause and the way out."""
    text = typed.strip("\ufeff \t\r\n")
    if text.lower() in ("now", "latest"):
        return None
    settings.refuse_ambiguous_unit(text)
    for pattern, problem in _AMBIGUOUS.items():
        if re.fullmatch(pattern, text) and not text.startswith("0/"):
            raise ValueError(problem)
    if re.fullmatch(r"\w+/\w+", text):
        return parse_lsn(text)
    found = _CALENDAR.fullmatch(text.lower())
    try:
        if found and (found["date"] or found["day"] or found["clock"]):
            return _calendar(found)
        return datetime.now(UTC) - timedelta(seconds=_seconds_ago(text.lower()))
    except OverflowError:
        raise ValueError("it is outside the years 1 to 9999") from None


def _seconds_ago(text: str) -> float:
    span = re.sub(r"^-|\s*ago$", "", text)
    span = re.sub(r"([\d.]+) *w(eeks?)?\b", lambda weeks: f"{float(weeks[1]) * 7}d", span)
    try:
        return settings.duration(span)
    except ValueError:
        raise ValueError(
            "write an LSN such as 0/1A2B3C8, or a time such as '2026-03-01 10:00' or '2 hours ago'"
        ) from None


def _calendar(found: re.Match[str]) -> datetime:
    if found["word"] in ("am", "pm"):
        raise ValueError("times are read on the 24-hour clock")
    if found["word"]:
        raise ValueError("the only zone known by name is UTC; write an offset such as +01:00")
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    try:
        zone = timezone(-offset if found["sign"] == "-" else offset) if found["zone"] else None
        recent = datetime.now(zone) - timedelta(days=found["day"] == "yesterday")
        year, month, day = map(int, re.findall(r"\d+", found["date"] or f"{recent:%Y-%m-%d}"))
        hour, minute, second, *_ = map(int, f"{found['clock'] or 0}:0:0".split(":"))
        micros = int(f"{found['fraction'] or ''}000000"[:6])
        wall = datetime(year, month, day, hour, minute, second, micros, zone)
    except ValueError:
        raise ValueError("there is no such date or time") from None
    if not zone and wall.timestamp() != wall.replace(fold=1).timestamp():
        raise ValueError("the local clocks skip or repeat that time; add an offset such as +01:00")
    return wall.astimezone(UTC)
