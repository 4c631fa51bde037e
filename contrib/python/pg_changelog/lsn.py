"""LSNs are ints here, and text such as 0/1A2B3C8 in PostgreSQL."""

import re

_LSN = re.compile(r"([0-9A-Fa-f]{1,8})/([0-9A-Fa-f]{1,8})")


def format_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def parse_lsn(lsn: str | int) -> int:
    """Takes an int as it is. Raises ValueError for what is no LSN."""
    if isinstance(lsn, int):
        if 0 <= lsn < 1 << 64:
            return lsn
    elif match := _LSN.fullmatch(lsn.strip()):
        return int(match[1], 16) << 32 | int(match[2], 16)
    raise ValueError(f"{lsn!r} is not an LSN such as 0/1A2B3C8")
