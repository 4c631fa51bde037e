"""Warns of names in the configuration that match no table, as a typo would."""

import difflib
from collections.abc import Collection

from pg_changelog.lake.config import Config, Output
from pg_changelog.lake.errors import report
from pg_changelog.lake.names import Name
from pg_changelog.lake.progress import Progress


def warn_of_unmatched(config: Config, progress: Progress) -> None:
    """Call this only when sync has caught up with the log."""
    tables = {naming.name for naming in progress.first_namings()} | progress.announced
    known = {
        each for name in tables for line in progress.partitions.lineages(name) for each in line
    }
    known |= tables
    for title, section in config.outputs.items():
        for key in ("tables", "exclude_tables") if section.default.enabled else ():
            for pattern in getattr(section.default, key):
                if pattern not in Output.tables and not pattern.covers(*known):
                    near = _nearest(pattern.schema, pattern.table, known)
                    report(
                        "warning",
                        f"{pattern.spelled} in {key} of [{title}] matches no table so far",
                        f"the nearest name is {near}" if near else "",
                    )
    for name in sorted(config.rename_columns.keys() - tables):
        near = _nearest(*name, tables)
        report(
            "warning",
            f"[{name.section}] matches no table so far",
            f"the nearest name is {near}, whose section is [{near.section}]" if near else "",
        )


def _nearest(schema: str | None, table: str, names: Collection[Name]) -> Name | None:
    def likeness(typed: str | None, part: str) -> float:
        return difflib.SequenceMatcher(None, (typed or part).lower(), part.lower()).ratio()

    return max(
        sorted(names),
        key=lambda name: 2 * likeness(table, name.table) + likeness(schema, name.schema),
        default=None,
    )
