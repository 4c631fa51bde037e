"""Registers Delta tables in Unity Catalog, as external tables."""

import json
import os
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Any

from pg_changelog.lake.config import Target
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.errors import LakeError

_API = "/api/2.1/unity-catalog"
_TOKEN = "UNITY_CATALOG_TOKEN"
_NAME = re.compile(r"[a-zA-Z0-9_@-]{1,255}")
_NO_SUCH_ROUTE = (404, 405, 501)
_TIMEOUT = 30
_REST_SECONDS = 60
_TYPE_NAMES = {"integer": "INT"}
_SQL_NAMES = {"short": "smallint", "integer": "int", "long": "bigint"}


class Catalog:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._url = settings["url"].removesuffix(_API)
        self._updates_columns = settings.get("update_columns", False)
        self._timeout: tuple[float, LakeError] | None = None
        """The last timeout and its time. Requests fail at once for a while after it."""

    def register(self, target: Target, delta: Delta) -> None:
        if unfit := [part for part in target if not _NAME.fullmatch(part)]:
            raise LakeError(
                f"Unity Catalog cannot hold {target}, as it takes only names of up to 255 "
                "ASCII letters, digits, _, @ and -",
                f'set a target in place of "{unfit[0]}" for that table',
            )
        location = Path(delta.url).as_uri() if delta.storage.is_local else delta.url
        fields = json.loads(delta.table.schema().to_json())["fields"]
        columns = [_column(position, field) for position, field in enumerate(fields)]
        table = {
            "name": target.table,
            "catalog_name": target.catalog,
            "schema_name": target.schema,
            "table_type": "EXTERNAL",
            "data_source_format": "DELTA",
            "storage_location": location,
            "columns": columns,
        }
        found = self._call("GET", "tables", str(target)) or self._create_table(target, table)
        if not found:
            return
        if _place(found.get("storage_location", "")) != _place(location):
            raise LakeError(
                f"Unity Catalog already has a table {target} elsewhere than in {location}",
                "drop that entry, or set another target_table",
            )
        if not self._updates_columns or _outline(found["columns"]) == _outline(columns):
            return
        if not self._set_columns(target, found["table_id"], fields):
            self._call("DELETE", "tables", str(target), absent=[404])
            self._create_table(target, table)

    def _set_columns(self, target: Target, table_id: str, fields: list[dict[str, Any]]) -> bool:
        """This keeps the entry's grants. Returns False if the server is older than 0.5."""
        columns = [{**field, "type": _kebab(field["type"]), "metadata": {}} for field in fields]
        update = {"action": "set-columns", "columns": {"type": "struct", "fields": columns}}
        body = {
            "requirements": [{"type": "assert-table-uuid", "uuid": table_id}],
            "updates": [update],
        }
        route = f"delta/v1/catalogs/{target.catalog}/schemas/{target.schema}/tables"
        return self._call("POST", route, target.table, body, _NO_SUCH_ROUTE) is not None

    def _create_table(self, target: Target, table: Mapping[str, Any]) -> Any:
        schema = {"name": target.schema, "catalog_name": target.catalog}
        for kind, name, body in (
            ("catalogs", target.catalog, {"name": target.catalog}),
            ("schemas", f"{target.catalog}.{target.schema}", schema),
        ):
            if not self._call("GET", kind, name):
                self._create(kind, name, body)
        return self._create("tables", str(target), table)

    def _create(self, kind: str, name: str, body: Mapping[str, Any]) -> Any:
        """Returns None, or the entry of another writer that was first."""
        try:
            self._call("POST", kind, body=body)
        except LakeError:
            if theirs := self._call("GET", kind, name):
                return theirs
            raise
        return None

    def _call(
        self,
        method: str,
        kind: str,
        name: str = "",
        body: object = None,
        absent: Sequence[int] = (),
    ) -> Any:
        """Returns what a GET finds, or else True. A status in `absent` gives None."""
        if self._timeout and time.monotonic() - self._timeout[0] < _REST_SECONDS:
            raise self._timeout[1]
        path = f"{kind}/{urllib.parse.quote(name, safe='')}" if name else kind
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self._url}{_API}/{path}", data, headers, method=method)
        if token := os.environ.get(_TOKEN, "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        hint = f"check url in [unity_catalog], and the token in {_TOKEN}"
        try:
            with urllib.request.urlopen(request, timeout=_TIMEOUT) as response:
                return json.load(response) if method == "GET" else True
        except urllib.error.HTTPError as error:
            if error.code in absent or (error.code == 404 and method == "GET"):
                return None
            answer = error.read(500).decode(errors="replace")
            message = f"Unity Catalog answered {method} {path} with {error.code}: {answer}"
            raise LakeError(message, hint if error.code in (401, 403, 404) else "") from None
        except (OSError, HTTPException, json.JSONDecodeError) as error:
            failure = LakeError(f"cannot use Unity Catalog at {self._url}: {error}", hint)
            if isinstance(getattr(error, "reason", error), TimeoutError):
                self._timeout = time.monotonic(), failure
            raise failure from None


def _column(position: int, field: dict[str, Any]) -> dict[str, Any]:
    kind = field["type"]["type"] if isinstance(field["type"], dict) else field["type"]
    kind, _, modifiers = kind.partition("(")
    column = {
        "name": field["name"],
        "position": position,
        "nullable": field["nullable"],
        "type_name": _TYPE_NAMES.get(kind, kind.upper()),
        "type_text": _sql_name(field["type"]),
        "type_json": json.dumps({**field, "metadata": {}}),
    }
    if modifiers:
        column["type_precision"], column["type_scale"] = map(int, modifiers[:-1].split(","))
    return column


def _kebab(type: Any) -> Any:
    """The catalog's Delta API spells the keys of an array's type in its own way."""
    if isinstance(type, dict):
        return {"type": "array", "element-type": type["elementType"], "contains-null": True}
    return type


def _sql_name(type: Any) -> str:
    if isinstance(type, dict):
        return f"array<{_sql_name(type['elementType'])}>"
    return _SQL_NAMES.get(type, str(type))


def _outline(columns: list[dict[str, Any]]) -> list[tuple[int, str, str]]:
    return sorted((each["position"], each["name"], each["type_text"]) for each in columns)


def _place(location: str) -> str:
    """Normalizes a location. Servers write file:/a as file:///a, and add or drop a last slash."""
    return urllib.parse.unquote(location).removeprefix("file:").strip("/")
