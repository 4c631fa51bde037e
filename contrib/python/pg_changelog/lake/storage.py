"""A folder or an S3 prefix, as PyArrow and delta-rs each reach it."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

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

    def __init__(self, location: str, s3: Mapping[str, str]) -> None:
        self.location = location
        self.is_local = not location.startswith("s3://")
        self._root = location.removeprefix("s3://")
        self.delta_options: dict[str, str] = {}
        self.filesystem = fs.LocalFileSystem() if self.is_local else self._connect(s3)

    def _connect(self, s3: Mapping[str, str]) -> fs.FileSystem:
        endpoint = s3.get("endpoint") or os.environ.get("AWS_ENDPOINT_URL")
        variables = (os.environ.get(name) for name in ("AWS_REGION", "AWS_DEFAULT_REGION"))
        region = s3.get("region") or next(filter(None, variables), "us-east-1")
        # A silent request ends after 30 s, and delta-rs would repeat it for three minutes.
        self.delta_options = {"aws_region": region, "retry_timeout": "25s"}
        if endpoint:
            self.delta_options["aws_endpoint_url"] = endpoint
            self.delta_options["aws_allow_http"] = str(endpoint.startswith("http:")).lower()
        return fs.S3FileSystem(region=region, endpoint_override=endpoint, connect_timeout=10)

    def path(self, relative: str) -> str:
        """Returns the path as `filesystem` takes it."""
        return f"{self._root}/{relative}"

    def url(self, relative: str) -> str:
        """Returns the path as delta-rs takes it and messages show it."""
        return f"{self.location}/{relative}"

    def exists(self, relative: str) -> bool:
        return bool(self.filesystem.get_file_info(self.path(relative)).type != fs.FileType.NotFound)

    def names_in(self, folder: str) -> list[str]:
        selector = fs.FileSelector(self.path(folder), allow_not_found=True)
        return sorted(entry.base_name for entry in self.filesystem.get_file_info(selector))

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
        self.filesystem.move(self.path(old), self.path(new))
        self.sync(new)

    def delete(self, relative: str) -> None:
        self.filesystem.delete_file(self.path(relative))

    def read_document(self, relative: str) -> dict[str, Any] | None:
        try:
            with self.filesystem.open_input_stream(self.path(relative), compression=None) as file:
                return from_document(file.read(), self.url(relative))
        except FileNotFoundError:
            return None

    def write_document(self, relative: str, fields: Mapping[str, Any]) -> None:
        """Replaces the file atomically: locally by a rename, and on S3 by a plain write."""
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
