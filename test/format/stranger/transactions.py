"""Assembles frames into committed transactions, once each."""

from collections.abc import Iterator
from dataclasses import dataclass

import lz4.block
import msgpack

from .changes import Change, read_changes
from .envelope import Flag, Frame, Kind, Refused, frames
from .vectors import integers


@dataclass
class Transaction:
    xid: int
    lsn: int
    time: int | None
    extras: dict
    changes: list[Change]


class _Assembler:
    def __init__(self) -> None:
        self.delivered = 0
        self.tables: dict[int, dict] | None = None
        self.pieces = b""
        self.open: dict[int, list[Change]] = {}
        self.prepared: dict[int, Transaction] = {}

    def take(self, frame: Frame) -> Transaction | None:
        if frame.kind >= 12:
            return None
        if frame.kind > Kind.BLOCK:
            raise Refused(f"a frame of kind {frame.kind}")
        if frame.kind == Kind.START:
            self.tables, self.pieces, self.open = {}, b"", {}
            return None
        if frame.kind == Kind.PIECE:
            self.pieces += frame.body
            return None

        changes = self._changes(frame)
        match frame.kind, frame.head:
            case Kind.PART | Kind.STREAM, [xid, *_] if xid not in self.prepared:
                self.open.setdefault(xid, []).extend(changes)
            case Kind.ROLLBACK, [xid, None, *_]:
                self.open.pop(xid, None)
                self.prepared.pop(xid, None)
            case Kind.ROLLBACK, [xid, kept, *_] if xid in self.open:
                del self.open[xid][kept:]
            case Kind.PREPARE, [xid, *_] if xid not in self.prepared:
                self.prepared[xid] = self._close(frame.head, [])
            case Kind.COMMIT, head:
                return self._deliver(self._close(head, changes))
            case Kind.COMMIT_PREPARED, head:
                return self._deliver(self._commit_prepared(head))
        return None

    def take_block(self, frame: Frame) -> Iterator[Transaction]:
        count, *fields = frame.head
        extras = [{}] * count
        if len(fields) > 4 and fields[4]:
            maps = msgpack.Unpacker()
            maps.feed(lz4.block.decompress(fields[4][1], fields[4][0]))
            extras = list(maps)
        changes = self._changes(frame)
        columns = (integers(vector, count) for vector in fields[:4])
        for xid, lsn, time, size, extra in zip(*columns, extras, strict=True):
            own, changes = changes[:size], changes[size:]
            if transaction := self._deliver(Transaction(xid, lsn % 2**64, time, extra, own)):
                yield transaction

    def _changes(self, frame: Frame) -> list[Change]:
        body, self.pieces = self.pieces or frame.body, b""
        if not body or Flag.STANDALONE in frame.flags:
            return read_changes(body, {})
        if self.tables is None:
            raise Refused("the input begins in the middle of a connection")
        return read_changes(body, self.tables)

    def _close(self, head: list, last: list[Change]) -> Transaction:
        xid, lsn, time, earlier, extras = (head + [0, {}][len(head) - 3 :])[:5]
        held = self.open.pop(xid, [])
        if len(held) != earlier:
            raise Refused(f"frames of transaction {xid} are missing")
        return Transaction(xid, lsn, time, extras, held + last)

    def _commit_prepared(self, head: list) -> Transaction:
        commit = self._close(head, [])
        if prepared := self.prepared.pop(commit.xid, None):
            commit.changes = prepared.changes
            commit.extras = prepared.extras | {"gid": commit.extras["gid"]}
        elif commit.lsn > self.delivered:
            raise Refused(f"transaction {commit.xid} was never prepared")
        return commit

    def _deliver(self, transaction: Transaction) -> Transaction | None:
        if transaction.lsn <= self.delivered:
            return None
        self.delivered = transaction.lsn
        return transaction


def transactions(data: bytes) -> Iterator[Transaction]:
    assembler = _Assembler()
    for frame in frames(data):
        if frame.kind == Kind.BLOCK:
            yield from assembler.take_block(frame)
        elif transaction := assembler.take(frame):
            yield transaction
