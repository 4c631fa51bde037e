"""What libchangelog raises."""

import enum


class ErrorCode(enum.IntEnum):
    """The errors of `changelog_status` in changelog/reader.h."""

    USAGE = -1
    MEMORY = -2
    IO = -3
    FOREIGN = -4
    VERSION = -5
    DAMAGED = -6
    INCOMPLETE = -7
    ORDER = -8
    LIMIT = -9


class Error(Exception):
    """`message` names the thing and the cause, and `hint` is the way out, or ""."""

    def __init__(self, code: int, message: str, hint: str = "", offset: int = 0) -> None:
        super().__init__(code, message, hint, offset)
        self.code = code
        self.message = message
        self.hint = hint
        self.offset = offset

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message
