"""A folder or a prefix in an object store, as PyArrow and delta-rs each reach it."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from pg_changelog.lake import clouds
from pg_changelog.lake.errors import LakeError

FORMAT_VERSION = 1
"""The version of the JSON in table properties and in bookkeeping files."""


def to_document(fields: Mapping[str, Any]) -> str:
    return json.dumps({"version": FORMAT_VERSION, **fields}, separators=(",", ":"))


def from_document(text: str | bytes, where: str) -> dict[str, Any]:
    try:
        fields = dict(json.loads(text))
        version = fields.pop("version")
    except (ValueError, TypeError, KeyError):
        raise LakeError(f"the record in {where} is damaged", "restore it, or remove it") from None
    if version != FORMAT_VERSION:
        raise LakeError(f"{where} has format version {version}", "upgrade changelog-lake")
    return fields


class Storage:
    """Paths are relative to `location`. Whatever a method has written survives a power cut."""

    def __init__(
        self,
        location: str,
        settings: Mapping[str, str],
        reached: tuple[fs.FileSystem, str] | None = None,
    ) -> None:
        """`settings` is the cloud's section. `reached` is a file system and a root to use."""
        self.location = location
        self.is_local = "://" not in location
        if reached or self.is_local:
            connection = clouds.Connection(*(reached or (fs.LocalFileSystem(), location)), {})
        else:
            connection = clouds.connect(location, settings)
        self.filesystem, self._root, self.delta_options = connection

    def path(self, relative: str) -> str:
        """Returns the path as `filesystem` takes it."""
        return f"{self._root}/{relative}"

    def url(self, relative: str) -> str:
        """Returns the path as delta-rs takes it and messages show it."""
        return f"{self.location}/{relative}"

    def exists(self, relative: str) -> bool:
        return bool(self.filesystem.get_file_info(self.path(relative)).type != fs.FileType.NotFound)

    def entries_in(self, folder: str) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path(folder), allow_not_found=True)
        return list(self.filesystem.get_file_info(selector))

    def names_in(self, folder: str) -> list[str]:
        return sorted(entry.base_name for entry in self.entries_in(folder))

    def make_folder(self, relative: str) -> None:
        if self.is_local:
            folder = Path(self.path(relative))
            missing = [each for each in (folder, *folder.parents) if not each.exists()]
            folder.mkdir(parents=True, exist_ok=True)
            for created in missing:
                _fsync(created.parent)

    def create(self, relative: str) -> pa.NativeFile:
        """Opens a new file. It is durable once it has been closed and passed to `sync`."""
        self.make_folder(os.path.dirname(relative))
        return self.filesystem.open_output_stream(self.path(relative), compression=None)

    def sync(self, relative: str) -> None:
        if self.is_local:
            _fsync(Path(self.path(relative)))
            _fsync(Path(self.path(relative)).parent)

    def move(self, old: str, new: str) -> None:
        if self.is_local:
            self.filesystem.move(self.path(old), self.path(new))
        else:  # Azure moves only in accounts with a hierarchical namespace.
            self.filesystem.copy_file(self.path(old), self.path(new))
            self.delete(old)
        self.sync(new)

    def delete(self, relative: str) -> None:
        self.filesystem.delete_file(self.path(relative))

    def open(self, relative: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path(relative))

    def read(self, relative: str) -> bytes | None:
        try:
            with self.open(relative) as file:
                return bytes(file.read())
        except FileNotFoundError:
            return None

    def read_document(self, relative: str) -> dict[str, Any] | None:
        content = self.read(relative)
        return None if content is None else from_document(content, self.url(relative))

    def write_document(self, relative: str, fields: Mapping[str, Any]) -> None:
        """Replaces the file atomically: locally by a rename, and elsewhere by a plain write."""
        draft = f"{relative}.{uuid.uuid4().hex}" if self.is_local else relative
        with self.create(draft) as file:
            file.write(to_document(fields).encode())
        if self.is_local:
            self.sync(draft)
            self.move(draft, relative)


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
