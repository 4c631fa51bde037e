"""The lake's position in the log, and the names that each table has had."""

import bisect
import posixpath
from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from pg_changelog import Event
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.leaves import Leaves
from pg_changelog.lake.names import BOOKKEEPING, Name, Position, folder_name
from pg_changelog.lake.partitions import Partitions, name_of
from pg_changelog.lake.spares import Spares
from pg_changelog.lake.storage import Storage

NO_SNAPSHOT_WARNING = (
    "the log was captured with --no-snapshot, so rows from before it may be missing"
)


class Source(NamedTuple):
    """The source database. It is stored with each LSN, which is valid only on its own server."""

    system: str
    database: str

    def require(self, stored: dict[str, Any], where: str) -> None:
        other = Source(stored["system"], stored["database"])
        if other != self:
            raise LakeError(
                f"{where} holds changes of {other}, but the log is of {self}",
                "give each source database a storage, or targets and a subscriber, of its own",
            )

    def __str__(self) -> str:
        return f'database "{self.database}" on system {self.system}'


class Server(NamedTuple):
    """What capture reads now. After `--new-source`, that is not the log's first source."""

    source: Source
    shift: int
    """What is added to its LSNs to give the log's."""


class Naming(NamedTuple):
    """The first position at which a table was seen under a name."""

    position: Position
    table_id: int
    name: Name


class Progress:
    """Namings may be stored ahead of `lsn`. That is harmless, as they are looked up by position."""

    def __init__(self, storage: Storage, subscriber: str) -> None:
        self._storage = storage
        self._path = f"{BOOKKEEPING}/{folder_name(subscriber)}.json"
        self.url = storage.url(self._path)
        self.stored = storage.read_document(self._path)
        stored = self.stored or {}
        self.lsn: int = stored.get("lsn", 0)
        """Where reading resumes."""
        self.complete: int = stored.get("complete", 0)
        """No transaction up to here is missing from `targets`."""
        self.time = datetime.fromisoformat(stored["time"]) if stored.get("time") else None
        """When sync last found nothing left to do."""
        self.targets: dict[str, bool] = stored.get("targets", {})
        """By `key`, for each target that is kept up to date, whether it has been written to."""
        self.no_snapshot: bool = stored.get("no_snapshot", False)
        """The log has no first copy, so a table's rows are all known only after a truncate."""
        self.began_late: bool = stored.get("began_late", False)
        """The log's beginning was gone, so only tables in `created` are known to start empty."""
        self.created: set[int] = set(stored.get("created", ()))
        self.partitions = Partitions(stored.get("partitions", ()))
        self.leaves = Leaves(stored.get("leaves", ()))
        self.left_out: dict[str, list[int | None]] = stored.get("left_out", {})
        """By `key`, the partitions that a target does not get."""
        self.announced = {Name(*name) for name in stored.get("announced", ())}
        """The tables and partitions that DDL changes named. They may never have had a row."""
        self.spares = Spares(stored.get("spares", ()))
        self.set_aside: list[str] = stored.get("set_aside", [])
        """The keys of the targets that have failed, and that `complete` does not speak for."""
        self.unsent: dict[int, list[int]] = dict(stored.get("unsent", ()))
        """For a table that no change has described yet, the partitions attached with rows."""
        server = stored.get("server")
        self.server = Server(Source(*server[0]), server[1]) if server else None
        self._by_id: dict[int, list[Naming]] = defaultdict(list)
        self._by_name: dict[Name, list[Naming]] = defaultdict(list)
        for lsn, seq, table_id, *name in stored.get("namings", ()):
            self.record(Naming((lsn, seq), table_id, Name(*name)))

    def key(self, url: str) -> str:
        """Returns a target's path relative to the storage, so that a lake can be moved."""
        (scheme, _, place), (ours, _, root) = (
            each.partition(":/") if not each.startswith("/") else ("", "", each)
            for each in (url, self._storage.location)
        )
        return posixpath.relpath(place, root) if scheme == ours else url

    def save(self, source: Source) -> None:
        namings = sorted(naming for each in self._by_id.values() for naming in each)
        fields = {
            **source._asdict(),
            "lsn": self.lsn,
            "complete": self.complete,
            "time": self.time and self.time.isoformat(),
            "targets": self.targets,
            "no_snapshot": self.no_snapshot,
            "began_late": self.began_late,
            "created": sorted(self.created),
            "partitions": self.partitions.to_json(),
            "leaves": self.leaves.to_json(self.lsn),
            "left_out": self.left_out,
            "announced": sorted(self.announced),
            "spares": self.spares.to_json(),
            "set_aside": self.set_aside,
            "unsent": sorted(self.unsent.items()),
            "server": self.server,
            "namings": [[*each.position, each.table_id, *each.name] for each in namings],
        }
        self._storage.write_document(self._path, fields)

    def record(self, naming: Naming) -> None:
        if naming not in self._by_id[naming.table_id]:
            bisect.insort(self._by_id[naming.table_id], naming)
            bisect.insort(self._by_name[naming.name], naming)

    def announce(self, event: Event) -> None:
        self.announced.update(map(name_of, filter(None, (event.table, event.partition))))

    def first_namings(self) -> list[Naming]:
        return [namings[0] for namings in self._by_name.values() if namings]

    def of_table(self, table_id: int, before: Position) -> Naming | None:
        return _last_before(self._by_id[table_id], before)

    def of_name(self, name: Name, before: Position) -> Naming | None:
        return _last_before(self._by_name[name], before)

    def successor(self, naming: Naming) -> Naming | None:
        """Returns the next naming of the same name."""
        namings = self._by_name[naming.name]
        return next((each for each in namings if each.position > naming.position), None)


def _last_before(namings: list[Naming], position: Position) -> Naming | None:
    index = bisect.bisect_left(namings, position, key=lambda naming: naming.position)
    return namings[index - 1] if index else None
