"""[files]: lands one table's changes as files, each once and whole."""

import fcntl
import itertools
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from pg_changelog.lake import formats, rows
from pg_changelog.lake.errors import Conflict
from pg_changelog.lake.names import BOOKKEEPING, Name, folder_name
from pg_changelog.lake.progress import Source
from pg_changelog.lake.storage import Storage
from pg_changelog.lake.table import Written

_DRAFT = "_draft-"


def landing_folder(name: Name) -> str:
    return "/".join(map(folder_name, name))


class Landing:
    """Files are written as drafts. A commit records their final names, and then moves them there.

    Only the record says what was landed, so readers may delete the files that they have read.
    """

    def __init__(self, storage: Storage, name: Name, format: str) -> None:
        self._storage = storage
        self.name = name
        self._format = format
        self._folder = landing_folder(name)
        self._own = f"{BOOKKEEPING}/{self._folder}"
        self.url = storage.url(self._folder)
        self._held: list[pa.RecordBatch] = []
        self._drafts: list[tuple[str, int]] = []
        self._written = Written(0, 0)
        self.held_bytes = 0
        self.pending: int | None = None
        """The first LSN that is not committed."""
        with self._lock():
            self.stored = self._read_record()
            self._finish_moves()
            for leftover in storage.names_in(self._own):
                if leftover.startswith(_DRAFT):
                    storage.delete(f"{self._own}/{leftover}")

    @property
    def lsn(self) -> int:
        return int(self.stored.get("lsn", 0))

    def append(self, batch: pa.RecordBatch) -> None:
        # A truncate that sync made has none of the table's columns, and needs no file of its own.
        if self._held and batch.num_columns == len(rows.OWN):
            batch = rows.conform(batch, self._held[-1].schema)
        elif self._held and self._held[-1].num_columns == len(rows.OWN):
            self._held = [rows.conform(each, batch.schema) for each in self._held]
        self._held.append(batch)
        self.held_bytes += batch.get_total_buffer_size()
        self.pending = self.pending or batch["_commit_version"][0].as_py()

    def write(self, source: Source) -> None:
        """Moves the held rows out of memory. A file has one set of columns."""
        for _, batches in itertools.groupby(self._held, lambda batch: batch.schema):
            table = pa.Table.from_batches(list(batches))
            draft = f"{_DRAFT}{uuid.uuid4().hex}"
            with self._lock():
                with self._storage.create(f"{self._own}/{draft}") as sink:
                    formats.write(table, self._format, sink)
                    count, size = self._written
                    self._written = Written(count + table.num_rows, size + sink.tell())
                self._storage.sync(f"{self._own}/{draft}")
            self._drafts.append((draft, table["_commit_version"][0].as_py()))
        self._held, self.held_bytes = [], 0

    def commit(self, source: Source, lsn: int) -> Written:
        self.write(source)
        count = self.stored.get("files", 0)
        moves = {
            draft: f"{first_lsn:016X}-{number:012X}.{self._format}"
            for number, (draft, first_lsn) in enumerate(self._drafts, count)
        }
        with self._lock():
            drafts = self._storage.names_in(self._own)
            if self._read_record() != self.stored or not moves.keys() <= set(drafts):
                raise Conflict(self.url)
            self.stored = {**source._asdict(), "lsn": lsn, "files": count + len(moves)}
            self.stored["moves"] = moves
            self._storage.write_document(f"{self._own}/_record", self.stored)
            self._finish_moves()
        written, self._written = self._written, Written(0, 0)
        self._drafts, self.pending = [], None
        return written

    def _read_record(self) -> dict[str, Any]:
        return self._storage.read_document(f"{self._own}/_record") or {}

    def _finish_moves(self) -> None:
        for draft, name in self.stored.get("moves", {}).items():
            old, new = f"{self._own}/{draft}", f"{self._folder}/{name}"
            # In an object store a move is a copy and a deletion, so a kill can leave both.
            if self._storage.exists(old) and not self._storage.exists(new):
                self._storage.make_folder(self._folder)
                self._storage.move(old, new)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        if not self._storage.is_local:
            yield
            return
        self._storage.make_folder(self._own)
        folder = os.open(self._storage.path(self._own), os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
