"""The reason why a query cannot be followed by its changes."""

from pg_changelog._command import CommandError


class NotDifferential(CommandError):
    def __init__(self, construct: str, way_out: str = "") -> None:
        full = "use --mode full, which computes the query again when a column that it reads changes"
        super().__init__(
            f"the query cannot be differential, because it has {construct}",
            f"{way_out}, or {full}" if way_out else full,
        )
