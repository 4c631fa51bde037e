"""Lets pyiceberg reach files as the rest of the lake does, and makes local ones durable."""

import io
import json
import os
from functools import cache
from typing import Any

import pyarrow as pa
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

from pg_changelog.lake.config import CLOUD_SECTIONS, SCHEMES
from pg_changelog.lake.storage import Storage

CLOUDS = "pg_changelog.clouds"
"""The catalog property that brings the sections [s3], [azure] and [gcs] here, as JSON."""

_OWN_SETTINGS = {"s3": ("s3.", "client."), "azure": ("adls.",), "gcs": ("gcs.",)}


class Files(PyArrowFileIO):
    """Properties such as `s3.endpoint`, from [iceberg] or from the catalog, come first."""

    def __init__(self, properties: dict[str, Any]) -> None:
        super().__init__(properties)
        self._storages: dict[str, Storage] = {}

    def locate(self, location: str) -> tuple[Storage, str]:
        """Returns the storage at the root of a bucket or of the machine, and the path in it."""
        scheme, separator, rest = location.partition("://")
        if not separator or scheme == "file":
            root, path = "", os.path.abspath(location.removeprefix("file:")).lstrip("/")
        else:
            authority, _, path = rest.partition("/")
            root = f"{scheme}://{authority}"
        if root not in self._storages:
            self._storages[root] = self._connect(root)
        return self._storages[root], path

    def _connect(self, root: str) -> Storage:
        if not root:
            return Storage(root, {})
        scheme, _, authority = root.partition("://")
        section = CLOUD_SECTIONS.get(SCHEMES.get(scheme, ""))
        if section and not any(name.startswith(_OWN_SETTINGS[section]) for name in self.properties):
            return _shared(f"{SCHEMES[scheme]}://{authority}", section, self.properties[CLOUDS])
        bucket = authority.partition("@")[0] if section else ""
        return Storage(root, {}, reached=(self.fs_by_scheme(scheme, authority), bucket))

    def new_input(self, location: str) -> PyArrowFile:
        return _File(location, *self.locate(location))

    def new_output(self, location: str) -> PyArrowFile:
        return self.new_input(location)

    def delete(self, location: Any) -> None:
        storage, path = self.locate(getattr(location, "location", location))
        storage.delete(path)


@cache
def _shared(root: str, section: str, clouds: str) -> Storage:
    """A catalog makes new `Files` for each commit, which need not each fetch credentials."""
    return Storage(root, json.loads(clouds)[section])


class _File(PyArrowFile):
    def __init__(self, location: str, storage: Storage, path: str) -> None:
        super().__init__(location, storage.path(path), storage.filesystem)
        self._place = storage, path

    def create(self, overwrite: bool = False) -> Any:
        return _Metadata(*self._place)


class _Metadata(io.BytesIO):
    """A small file, which is durable before a catalog can point to it."""

    def __init__(self, storage: Storage, path: str) -> None:
        super().__init__()
        self._storage, self._path = storage, path

    def close(self) -> None:
        if not self.closed:
            content = pa.py_buffer(self.getvalue())
            super().close()
            with self._storage.create(self._path) as file:
                file.write(content)
            self._storage.sync(self._path)
