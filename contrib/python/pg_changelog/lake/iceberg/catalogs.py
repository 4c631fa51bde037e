"""Opens and creates Iceberg tables in the catalogs that [iceberg] describes."""

import json
import threading
from collections.abc import Mapping
from functools import partial

import pyarrow as pa
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError, TableAlreadyExistsError
from sqlalchemy.exc import DBAPIError

from pg_changelog.lake.config import Config, Target
from pg_changelog.lake.errors import Conflict, LakeError
from pg_changelog.lake.iceberg import files, schemas, vacuum
from pg_changelog.lake.iceberg.table import Iceberg
from pg_changelog.lake.names import folder_name
from pg_changelog.lake.table import Place

_SQL_CATALOG_TABLES = 2


class Catalogs:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._loaded: dict[str, Catalog] = {}
        self._lock = threading.Lock()

    def place(self, target: Target) -> Place:
        actions = partial(self._open, target), partial(self._create, target)
        return Place(_url(target), target.folder, *actions, renames_columns=True)

    def _catalog(self, name: str) -> Catalog:
        with self._lock:
            if name not in self._loaded:
                properties = {
                    "py-io-impl": f"{files.__name__}.{files.Files.__name__}",
                    files.CLOUDS: json.dumps(self._config.clouds),
                    **self._config.iceberg,
                }
                try:
                    self._loaded[name] = _load(name, properties)
                except ValueError as error:
                    message = f"cannot use the Iceberg catalog {name}: {error}"
                    raise LakeError(message, "check type and uri in [iceberg]") from None
            return self._loaded[name]

    def _open(self, target: Target) -> Iceberg | None:
        try:
            table = self._catalog(target.catalog).load_table((target.schema, target.table))
        except (NoSuchTableError, NoSuchNamespaceError):
            return None
        return Iceberg(table, _url(target))

    def _create(self, target: Target, schema: pa.Schema, properties: Mapping[str, str]) -> Iceberg:
        catalog = self._catalog(target.catalog)
        with self._lock:
            _ensure_namespace(catalog, target.schema)
        try:
            table = catalog.create_table(
                (target.schema, target.table),
                schemas.to_iceberg(schema, None, {}, 0),
                self._location(catalog, target),
                properties={
                    "format-version": "2",
                    schemas.PROPERTY: schemas.describe(schema),
                    **vacuum.DEFAULTS,
                    **properties,
                },
            )
        except TableAlreadyExistsError as error:
            raise Conflict(_url(target)) from error
        return Iceberg(table, _url(target))

    def _location(self, catalog: Catalog, target: Target) -> str | None:
        """A server chooses for itself. pyiceberg would put the names into the path as they are."""
        if isinstance(catalog, RestCatalog):
            return None
        own = f"{self._config.storage}/{folder_name(target.catalog)}"
        warehouse = catalog.properties.get("warehouse", own).rstrip("/")
        return f"{warehouse}/{folder_name(target.schema)}/{folder_name(target.table)}"


def _load(name: str, properties: Mapping[str, str]) -> Catalog:
    """A new SQL catalog creates its own tables, and another writer may get to each one first."""
    for _ in range(_SQL_CATALOG_TABLES):
        try:
            return load_catalog(name, **properties)
        except DBAPIError as error:
            if "CREATE TABLE" not in (error.statement or ""):
                raise
    return load_catalog(name, **properties)


def _ensure_namespace(catalog: Catalog, name: str) -> None:
    """Each kind of catalog has its own error for a namespace that another writer just created."""
    if not catalog.namespace_exists((name,)):
        try:
            catalog.create_namespace((name,))
        except Exception:
            if not catalog.namespace_exists((name,)):
                raise


def _url(target: Target) -> str:
    return f"iceberg://{target.folder}"
