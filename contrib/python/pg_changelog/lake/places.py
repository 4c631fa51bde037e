"""Finds the place of each table that the configuration names, in either format."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from pg_changelog.lake.config import AutoCdc, ChangeHistory, Config
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.names import Name
from pg_changelog.lake.storage import Storage
from pg_changelog.lake.table import Place

if TYPE_CHECKING:
    from pg_changelog.lake.iceberg.catalogs import Catalogs


class Places:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.storage = Storage(config.storage, config.cloud(config.storage))

    def of(self, settings: ChangeHistory | AutoCdc, name: Name) -> Place:
        if settings.table_format == "iceberg":
            return self._catalogs.place(settings.target(name))
        where = self.storage, settings.folder(name)
        url = self.storage.url(where[1])
        return Place(url, where[1], partial(Delta.open, *where), partial(Delta.create, *where))

    @cached_property
    def _catalogs(self) -> "Catalogs":
        try:
            from pg_changelog.lake.iceberg.catalogs import Catalogs
        except ModuleNotFoundError as error:
            hint = "install this package with its extra [iceberg]"
            raise LakeError(f"{error.name} is not installed", hint) from None
        return Catalogs(self._config)
