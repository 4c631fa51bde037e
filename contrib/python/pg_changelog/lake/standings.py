"""How far each target is, as `sync` last saw it. `changelog-lake status` prints this."""

from datetime import UTC, datetime
from typing import NamedTuple

from pg_changelog.lake.names import BOOKKEEPING, folder_name
from pg_changelog.lake.storage import Storage


class Standing(NamedTuple):
    lsn: int = 0
    committed: str | None = None
    """The time of its last commit."""
    missing: int | None = None
    """The first LSN that sync has read for it and not committed."""
    cause: str | None = None
    """Why it is set aside."""


class Standings:
    """By `Progress.key`."""

    def __init__(self, storage: Storage, subscriber: str) -> None:
        self._storage = storage
        self._path = f"{BOOKKEEPING}/{folder_name(subscriber)}.targets.json"
        stored = (storage.read_document(self._path) or {}).get("targets", {})
        self._known = {key: Standing(*fields) for key, fields in stored.items()}
        self._saved = dict(self._known)

    def of(self, key: str) -> Standing:
        return self._known.get(key, Standing())

    def note_commit(self, key: str, lsn: int) -> None:
        self._known[key] = Standing(lsn, datetime.now(UTC).isoformat())

    def note(self, key: str, lsn: int | None, missing: int | None, cause: str | None) -> None:
        """`lsn` is None for a target that cannot be opened."""
        old = self.of(key)
        self._known[key] = Standing(old.lsn if lsn is None else lsn, old.committed, missing, cause)

    def save(self) -> None:
        if self._known != self._saved:
            self._storage.write_document(self._path, {"targets": self._known})
            self._saved = dict(self._known)
