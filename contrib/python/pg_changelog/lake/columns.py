"""The names that a table's columns have in the lake."""

from pg_changelog import Table
from pg_changelog.lake import revision, rows
from pg_changelog.lake.config import Config
from pg_changelog.lake.errors import report
from pg_changelog.lake.names import (
    ICEBERG_RESERVED,
    ICEBERG_ROW_ID,
    Name,
    free_name,
    quote,
    toml_key,
)


class ColumnNames:
    """Delta ignores case, and the lake adds columns. A name that is taken gets `__2`, or `__3`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._reported: set[tuple[Name, str]] = set()

    def of(self, name: Name, table: Table) -> list[str]:
        renames = self._config.rename_columns.get(name, {})
        ours = [*rows.OWN.names, *(revision.RESERVED if self._config.auto_cdc.of(name) else ())]
        holders = {each.lower(): "one that changelog-lake adds" for each in ours}
        outputs = self._config.history(name), self._config.auto_cdc.of(name)
        if any(each and each.table_format == "iceberg" for each in outputs):
            reserved = dict.fromkeys(
                [*ICEBERG_RESERVED, ICEBERG_ROW_ID], "one that Iceberg reserves"
            )
            holders = reserved | holders
        names = [renames.get(column.name, column.name) for column in table.columns]
        taken = {each.lower() for each in (*holders, *names)}
        for n, column in enumerate(table.columns):
            if holder := holders.get(names[n].lower()):
                names[n] = free_name(names[n], taken)
                taken.add(names[n].lower())
                self._report(name, column.name, holder, names[n])
            holders[names[n].lower()] = f"the column {quote(column.name)}, and Delta ignores case"
        return names

    def _report(self, name: Name, column: str, holder: str, new: str) -> None:
        if (name, column) not in self._reported:
            self._reported.add((name, column))
            report(
                "warning",
                f"the column {quote(column)} of {name} is named like {holder}, "
                f"so it is stored as {quote(new)}",
                f'to choose a name, add rename_columns = {{ {toml_key(column)} = "NEW_NAME" }} '
                f"to [{name.section}]",
            )
