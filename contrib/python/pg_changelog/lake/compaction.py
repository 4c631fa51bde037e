"""Chooses the small files to join, so that a row is written again only a few times in its life."""

from collections.abc import Iterable

from pg_changelog.lake.table import LARGE_FILES, DataFile, LakeTable

_MANY = 16


def _tier(rows: int) -> int:
    """Files of one tier differ in rows by less than `_MANY` times."""
    return max(rows.bit_length() - 1, 0) // (_MANY.bit_length() - 1)


def to_join(small: Iterable[DataFile]) -> list[DataFile]:
    """Joins a tier once it has many files. The result is in a higher tier, and waits there.

    Where the result would fill that tier, its files are joined in the same step.
    """
    tiers: dict[int, list[DataFile]] = {}
    for file in small:
        tiers.setdefault(_tier(file.rows), []).append(file)
    chosen: list[DataFile] = []
    for tier, files in sorted(tiers.items()):
        gets_result = bool(chosen) and _tier(sum(file.rows for file in chosen)) == tier
        if len(files) + gets_result >= _MANY:
            chosen += files
    return chosen


def compact_history(table: LakeTable) -> None:
    """Joins files in the order of their LSNs, so that statistics stay selective."""
    if files := to_join(file for file in table.files() if file.size < LARGE_FILES.size / 4):
        files.sort(key=lambda file: file.statistics.get("min._commit_version") or 0)
        table.commit(table.write(table.read(files, table.schema)), files, changes_data=False)
