"""Reads TOML as people write it, and checks its keys and values."""

import difflib
import math
import re
import string
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from pg_changelog import _native, _selection
from pg_changelog._command import read_text
from pg_changelog.lake.errors import LakeError, UsageError

Parser = Callable[[Any], Any]
"""Gives a setting's value, or raises ValueError with the way out."""


class AmbiguousUnit(ValueError):
    """A usage error, wherever the value was written."""


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, "a TOML file")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = 'write key = "text" with straight quotes, and true or false in lower case'
        if invisible := re.search("[\u00a0\u200b\u202f\ufeff]", text):
            line = text.count("\n", 0, invisible.start()) + 1
            hint = f"line {line} has the invisible character U+{ord(invisible[0]):04X}; retype it"
        raise LakeError(f"{path} is not valid TOML: {error}", hint) from None


def check(
    where: str, given: Any, parsers: Mapping[str, Parser], elsewhere: Mapping[str, str]
) -> dict[str, Any]:
    """Parses a section's values. `elsewhere` says where the keys of other sections belong."""
    if not isinstance(given, dict):
        raise LakeError(f"{where} must be a section", "put its name in [brackets] above its keys")
    values = {}
    for key, value in given.items():
        if key not in parsers:
            raise LakeError(f'unknown key "{key}" in {where}', _hint(key, parsers, elsewhere))
        try:
            values[key] = parsers[key](value)
        except ValueError as error:
            kind = UsageError if isinstance(error, AmbiguousUnit) else LakeError
            raise kind(f"{key} in {where} cannot be {value!r}", str(error)) from None
    return values


def properties(where: str, given: Any, prefix: str = "") -> dict[str, str]:
    """Takes any keys. TOML reads `s3.region` as a section and its key, so those are joined."""
    found: dict[str, str] = {}
    keys = given if isinstance(given, dict) else ()
    for key, value in check(where, given, dict.fromkeys(keys, as_given), {}).items():
        if isinstance(value, dict):
            found |= properties(where, value, f"{prefix}{key}.")
        else:
            found[prefix + key] = str(value).lower() if isinstance(value, bool) else str(value)
    return found


def _hint(key: str, known: Collection[str], elsewhere: Mapping[str, str]) -> str:
    if key in elsewhere:
        return f'"{key}" belongs {elsewhere[key]}'
    nearest = difflib.get_close_matches(key.lower(), known, 1, 0.5)
    return f'did you mean "{nearest[0]}"?' if nearest else f"the keys are {', '.join(known)}"


def as_given(value: Any) -> Any:
    return value


def boolean(value: Any) -> bool:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if not isinstance(value, bool):
        raise ValueError("write true or false")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("write text in quotes")
    return value


def texts(value: Any) -> tuple[str, ...]:
    """A list, or one text with commas outside double quotes."""
    if isinstance(value, str):
        return tuple(item.strip() for item in re.findall(r'(?:"[^"]*"?|[^,"])+', value))
    if not isinstance(value, list):
        raise ValueError('write a list such as ["a", "b"]')
    return tuple(map(text, value))


def patterns(value: Any) -> tuple[_selection.Pattern, ...]:
    found: list[_selection.Pattern] = []
    for item in texts(value):
        try:
            found += _selection.parse(item.strip())
        except ValueError as error:
            raise ValueError(
                f"in {item}, {error}; write TABLE or SCHEMA.TABLE, with * for any characters and "
                '"quotes" as in SQL'
            ) from None
    return tuple(found)


def renames(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError('write { old_name = "new_name" }')
    return {old: text(new) for old, new in value.items()}


def one_of(*choices: object) -> Parser:
    def parse(value: Any) -> object:
        for choice in choices:
            if str(value).lower() == str(choice):
                return choice
        raise ValueError("write " + " or ".join(map(str, choices)))

    return parse


def template(value: Any) -> str:
    for _, field, layout, conversion in string.Formatter().parse(text(value)):
        if field not in (None, "source_schema", "source_table") or layout or conversion:
            raise ValueError("only {source_schema} and {source_table} can be in braces")
    return str(value)


def address(value: Any) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+(/\S*)?", text(value)):
        raise ValueError("write an address that begins with http:// or https://")
    return str(value).rstrip("/")


def days(value: Any) -> float:
    written = str(value).strip()
    hint = 'write a number of days above 0, or "forever"'
    try:
        number = math.inf if written.lower() == "forever" else float(written)
    except ValueError:
        number = _seconds(written, hint) / 86400
    # Where days are expected, even a small m is more likely to be meant as months.
    if not number > 0 or re.search(r"[\d\s]m$", written):
        raise ValueError(hint)
    return number


def duration(value: Any) -> float:
    """In seconds. Elsewhere a bare number may be milliseconds, so it is refused."""
    return _seconds(str(value), 'write a time with its unit, such as "60s" or "1h 30min"')


def _seconds(written: str, hint: str) -> float:
    try:
        return _native.parse_duration(written) / 1e6
    except ValueError as error:
        if str(error) == _native.CL_AMBIGUOUS_UNIT:
            raise AmbiguousUnit(error) from None
        raise ValueError(hint) from None
