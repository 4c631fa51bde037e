"""The configuration: which tables go to which outputs, and where those are."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from pg_changelog._selection import Pattern, parse
from pg_changelog.lake import settings
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.names import BOOKKEEPING, Name, folder_name
from pg_changelog.lake.partitions import Partitions
from pg_changelog.lake.spares import Spares

SCHEMES = {"s3": "s3", "s3a": "s3", "abfss": "abfss", "abfs": "abfss", "az": "az", "gs": "gs"}
"""Each spelling of an object store's scheme, and the one that we use."""
CLOUD_SECTIONS = {"s3": "s3", "abfss": "azure", "az": "azure", "gs": "gcs"}


class Target(NamedTuple):
    catalog: str
    schema: str
    table: str

    @property
    def folder(self) -> str:
        return "/".join(map(folder_name, self))

    def __str__(self) -> str:
        return ".".join(self)


@dataclass(frozen=True)
class Output:
    enabled: bool = False
    tables: tuple[Pattern, ...] = parse("*")
    exclude_tables: tuple[Pattern, ...] = ()
    batch_interval: float = 60

    def wants(self, *lineage: Name) -> bool:
        """`lineage` is a table's name, and those of its leaf and root."""
        wanted = any(pattern.covers(*lineage) for pattern in self.tables)
        return wanted and not any(pattern.covers(*lineage) for pattern in self.exclude_tables)


@dataclass(frozen=True)
class TableOutput(Output):
    table_format: str = "delta"
    target_catalog: str = ""
    target_schema: str = ""
    target_table: str = ""
    spares: Spares = dataclasses.field(default_factory=Spares, compare=False)

    def target(self, name: Name) -> Target:
        wanted = self.wanted_target(name)
        return wanted._replace(table=wanted.table + self.spares.suffix(wanted.folder, name))

    def folder(self, name: Name) -> str:
        return self.target(name).folder

    def wanted_target(self, name: Name) -> Target:
        return Target(
            *(
                template.format(source_schema=name.schema, source_table=name.table)
                for template in (self.target_catalog, self.target_schema, self.target_table)
            )
        )


@dataclass(frozen=True)
class ChangeHistory(TableOutput):
    target_table: str = "{source_table}_changes"
    retention_days: float = 90
    capture_before_image: bool = True

    def folder(self, name: Name) -> str:
        if self.enabled:
            return super().folder(name)
        return f"{BOOKKEEPING}/{folder_name(name.schema)}/{folder_name(name.table)}"


@dataclass(frozen=True)
class AutoCdc(TableOutput):
    target_table: str = "{source_table}"
    scd_type: int = 1
    track_columns: tuple[str, ...] | None = None
    sequence_by: str = "_commit_version"


@dataclass(frozen=True)
class Files(Output):
    path: str = ""
    format: str = "parquet"


_PARSERS: dict[str, settings.Parser] = {
    "enabled": settings.boolean,
    "tables": settings.patterns,
    "exclude_tables": settings.patterns,
    "batch_interval": settings.duration,
    "table_format": settings.one_of("delta", "iceberg"),
    "target_catalog": settings.template,
    "target_schema": settings.template,
    "target_table": settings.template,
    "retention_days": settings.days,
    "capture_before_image": settings.boolean,
    "scd_type": settings.one_of(1, 2),
    "track_columns": settings.texts,
    "sequence_by": settings.one_of("_commit_version", "_commit_timestamp"),
    "path": settings.text,
    "format": settings.one_of("parquet", "jsonl", "csv", "avro"),
}
_REQUIRED = ("target_catalog", "target_schema", "path")
_OUTPUTS = {"change_history": ChangeHistory, "auto_cdc": AutoCdc, "files": Files}
_TOP = {"log": settings.text, "storage": settings.text, "subscriber": settings.text}
_SERVICES: dict[str, dict[str, settings.Parser]] = {
    "s3": {"endpoint": settings.address, "region": settings.text},
    "azure": {"endpoint": settings.address, "account": settings.text},
    "gcs": {"endpoint": settings.address},
    "unity_catalog": {"url": settings.address, "update_columns": settings.boolean},
}
_TABLE = {"rename_columns": settings.renames} | dict.fromkeys(_OUTPUTS, settings.as_given)
_ELSEWHERE = {
    **{
        f.name: f"in [{s}]"
        for s in reversed(_OUTPUTS)
        for f in dataclasses.fields(_OUTPUTS[s])
        if f.name in _PARSERS
    },
    **{key: f"in [{section}]" for section, keys in reversed(_SERVICES.items()) for key in keys},
    **dict.fromkeys(_TOP, "at the top of the file, before the first section"),
    "rename_columns": "in [table.SCHEMA.TABLE]",
}

# [auto_cdc] is computed from a history. For a table that has none, it keeps a short one, unlisted.
_UNLISTED_HISTORY_DAYS = 7

Kind = TypeVar("Kind", bound=Output)


@dataclass(frozen=True)
class Section(Generic[Kind]):
    default: Kind
    overrides: Mapping[Name, Kind]
    partitions: Partitions = dataclasses.field(default_factory=Partitions, compare=False)

    def of(self, name: Name) -> Kind | None:
        """A table's settings; None if no partition of it goes to this output."""
        found = self.overrides.get(name, self.default)
        wanted = (found.wants(*lineage) for lineage in self.partitions.lineages(name))
        return found if found.enabled and any(wanted) else None

    @property
    def enabled(self) -> list[Kind]:
        return [each for each in (self.default, *self.overrides.values()) if each.enabled]


@dataclass(frozen=True)
class Config:
    path: Path
    log: Path
    storage: str
    """An absolute path, or a URL such as s3://bucket/prefix."""
    subscriber: str
    change_history: Section[ChangeHistory]
    auto_cdc: Section[AutoCdc]
    files: Section[Files]
    rename_columns: Mapping[Name, Mapping[str, str]]
    """For each table that has a section."""
    clouds: Mapping[str, Mapping[str, str]]
    """The sections [s3], [azure] and [gcs]."""
    unity_catalog: Mapping[str, Any]
    iceberg: Mapping[str, str]

    def cloud(self, location: str) -> Mapping[str, str]:
        section = CLOUD_SECTIONS.get(location.partition("://")[0])
        return self.clouds[section] if section else {}

    @property
    def outputs(self) -> dict[str, Section[Any]]:
        return {title: getattr(self, title) for title in _OUTPUTS}

    def knowing(self, partitions: Partitions, spares: Spares) -> "Config":
        """The same, with what the lake has learned of partitions' names and of taken targets."""

        def informed(output: Output) -> Output:
            if isinstance(output, TableOutput):
                return dataclasses.replace(output, spares=spares)
            return output

        sections: dict[str, Any] = {
            title: Section(
                informed(section.default),
                {name: informed(own) for name, own in section.overrides.items()},
                partitions,
            )
            for title, section in self.outputs.items()
        }
        return dataclasses.replace(self, **sections)

    def history(self, name: Name) -> ChangeHistory | None:
        """Like `change_history.of`, with the unlisted histories, which are not `enabled`."""
        listed, current = self.change_history.of(name), self.auto_cdc.of(name)
        if listed or not current:
            return listed
        return ChangeHistory(
            tables=current.tables,
            exclude_tables=current.exclude_tables,
            batch_interval=current.batch_interval,
            retention_days=_UNLISTED_HISTORY_DAYS,
        )


def load(path: str | os.PathLike[str]) -> Config:
    file = Path(path)
    document = settings.read_toml(file)
    try:
        return _interpret(file, document)
    except LakeError as error:
        raise type(error)(f"{file}: {error.message}", error.hint) from None


def _interpret(file: Path, document: dict[str, Any]) -> Config:
    sections = dict.fromkeys([*_OUTPUTS, *_SERVICES, "iceberg", "table"], settings.as_given)
    top = settings.check("the file", document, _TOP | sections, _ELSEWHERE)
    for key in ("log", "storage"):
        if key not in top:
            raise LakeError(f'"{key}" is missing', f'add {key} = "./FOLDER" {_ELSEWHERE[key]}')
    services = {
        name: settings.check(f"[{name}]", top.get(name, {}), parsers, _ELSEWHERE)
        for name, parsers in _SERVICES.items()
    }
    if "unity_catalog" in top and "url" not in services["unity_catalog"]:
        raise LakeError('"url" is missing in [unity_catalog]', 'add url = "http://HOST:PORT"')
    tables = _tables(top.get("table", {}))
    outputs = {name: _section(file, name, top.get(name, {}), tables) for name in _OUTPUTS}
    return Config(
        path=file,
        log=_beside(file, top["log"]),
        storage=_place(file, top["storage"]),
        subscriber=top.get("subscriber", "lake"),
        rename_columns={name: own.get("rename_columns", {}) for name, own in tables.items()},
        change_history=outputs["change_history"],
        auto_cdc=outputs["auto_cdc"],
        files=outputs["files"],
        clouds={section: services[section] for section in CLOUD_SECTIONS.values()},
        unity_catalog=services["unity_catalog"],
        iceberg=_iceberg(file, top.get("iceberg", {})),
    )


def _iceberg(file: Path, given: Any) -> dict[str, str]:
    """pyiceberg's properties, with the paths among them taken as relative to the file."""
    found = settings.properties("[iceberg]", given)
    if (database := found.get("uri", "").removeprefix("sqlite:///")) != found.get("uri", ""):
        found["uri"] = f"sqlite:///{_beside(file, database)}"
    is_served = found.get("type", "").lower() == "rest" or found.get("uri", "").startswith("http")
    if "warehouse" in found and not is_served and "://" not in found["warehouse"]:
        found["warehouse"] = str(_beside(file, found["warehouse"].removeprefix("file:")))
    return found


def _tables(given: Any) -> dict[Name, dict[str, Any]]:
    """The sections [table.SCHEMA.TABLE], in which TOML's quotes work much as SQL's do."""
    tables = {}
    malformed = LakeError(
        "a section under [table] does not name a schema and a table",
        "write [table.public.orders] or [table.public.orders.change_history]",
    )
    if not isinstance(given, dict):
        raise malformed
    for schema, members in given.items():
        if not isinstance(members, dict):
            raise malformed
        for table, own in members.items():
            if not isinstance(own, dict) or (table in _TABLE and not own.keys() <= _TABLE.keys()):
                raise malformed
            name = Name(schema, table)
            tables[name] = settings.check(f"[{name.section}]", own, _TABLE, _ELSEWHERE)
    return tables


def _section(file: Path, title: str, given: Any, tables: dict[Name, Any]) -> Section[Any]:
    def apply(base: Any, where: str, keys: Any, selects: bool) -> Any:
        names = [field.name for field in dataclasses.fields(base) if field.name in _PARSERS]
        parsers = {key: _PARSERS[key] for key in names if selects or "tables" not in key}
        values = settings.check(where, keys, parsers, _ELSEWHERE)
        if "path" in values:
            values["path"] = _place(file, values["path"])
        if not selects and values.get("enabled"):
            values |= {"tables": Output.tables, "exclude_tables": ()}
        output = dataclasses.replace(base, **values)
        for key in _REQUIRED:
            if output.enabled and getattr(output, key, None) == "":
                raise LakeError(f'"{key}" is missing in {where}', f'add {key} = "..."')
        return output

    default = apply(_OUTPUTS[title](), f"[{title}]", given, True)
    overrides = {
        name: apply(default, f"[{name.section}.{title}]", own[title], False)
        for name, own in tables.items()
        if title in own
    }
    return Section(default, overrides)


def _beside(file: Path, path: str) -> Path:
    return (file.parent / os.path.expanduser(path)).resolve()


def _place(file: Path, written: str) -> str:
    scheme, separator, rest = written.partition("://")
    if not separator or scheme.lower() == "file":
        place = str(_beside(file, rest or written))
    elif scheme.lower() in SCHEMES and rest.strip("/"):
        place = f"{SCHEMES[scheme.lower()]}://{rest.strip('/')}"
    else:
        hint = "give a folder, or a bucket and a prefix after s3://, gs://, az:// or abfss://"
        raise LakeError(f"cannot write to {written}", hint)
    if "%" in place:
        raise LakeError(f"cannot write to {place}: delta-rs reads % as an escape", "rename it")
    return place
