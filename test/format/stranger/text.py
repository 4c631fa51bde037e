"""Prints cells as PostgreSQL does under the settings that the specification names."""

import datetime
import math
import struct
import uuid
from decimal import Decimal
from typing import Any

from .envelope import Refused

DAY = 86_400_000_000
DAYS_IN_400_YEARS = 146_097


def _float(value: float, layout: str, plain_digits: int) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    for decimals in range(17):
        shortest = f"{value:.{decimals}e}"
        try:
            if struct.pack(layout, float(shortest)) == struct.pack(layout, value):
                break
        except OverflowError:
            continue
    exponent = int(shortest.partition("e")[2])
    return f"{Decimal(shortest):f}" if -4 <= exponent < plain_digits else shortest


def _numeric(unscaled: int, scale: int) -> str:
    digits = str(abs(unscaled)).zfill(scale + 1)
    whole, fraction = digits[: len(digits) - scale], digits[len(digits) - scale :]
    return "-" * (unscaled < 0) + whole + "." * (scale > 0) + fraction


def _clock(micros: int) -> str:
    seconds, fraction = divmod(micros, 1_000_000)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return text + f".{fraction:06}".rstrip("0") if fraction else text


def _zone(east: int) -> str:
    offset = _clock(abs(east) * 1_000_000).removesuffix(":00").removesuffix(":00")
    return ("-" if east < 0 else "+") + offset


def _date(days: int, clock: str = "") -> str:
    # The calendar repeats, which brings every day within the range of Python's dates.
    cycles, days = divmod(days, DAYS_IN_400_YEARS)
    date = datetime.date(2000, 1, 1) + datetime.timedelta(days)
    year = date.year + 400 * cycles
    if year < 1:
        return f"{1 - year:04}-{date:%m-%d}{clock} BC"
    return f"{year:04}-{date:%m-%d}{clock}"


def _infinity(value: int, bits: int) -> str | None:
    return {2 ** (bits - 1) - 1: "infinity", -(2 ** (bits - 1)): "-infinity"}.get(value)


def _timestamp(micros: int, zone: str) -> str:
    return _infinity(micros, 64) or _date(micros // DAY, f" {_clock(micros % DAY)}{zone}")


def _interval(micros: int, days: int, months: int) -> str:
    years = int(months / 12)
    parts, after_negative = [], False
    for count, unit in (years, "year"), (months - 12 * years, "mon"), (days, "day"):
        if count:
            parts.append(
                f"{'+' * (after_negative and count > 0)}{count} {unit}{'s' * (count != 1)}"
            )
            after_negative = count < 0
    if micros or not parts:
        parts.append(("-" if micros < 0 else "+" * after_negative) + _clock(abs(micros)))
    return " ".join(parts)


def cell_text(kind: int, cell: Any) -> str | bytes | None:
    """Bytes stand for text that could not be converted."""
    if cell is None or isinstance(cell, str) or kind in (0, 8):
        return cell
    match kind:
        case 1:
            return "t" if cell else "f"
        case 2 | 3 | 4:
            return str(cell)
        case 5:
            return _float(cell, "<f", 6)
        case 6:
            return _float(cell, "<d", 15)
        case 7:
            return _numeric(*cell)
        case 9:
            return "\\x" + cell.hex()
        case 10:
            return str(uuid.UUID(bytes=cell))
        case 11:
            return _infinity(cell, 32) or _date(cell)
        case 12:
            return _clock(cell)
        case 13:
            return _clock(cell[0]) + _zone(cell[1])
        case 14 | 15:
            return _timestamp(cell, "+00" if kind == 15 else "")
        case 16:
            return _interval(*cell)
    raise Refused(f"a column of kind {kind}")
