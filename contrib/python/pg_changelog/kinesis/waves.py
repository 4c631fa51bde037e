"""Chooses the records of each request so that a row's changes stay in order.

PutRecords may store some records and refuse others, in any order. So a request has only the
earliest unsent record of each key. Inserts into a table without a key may go together.
"""

from collections import deque
from collections.abc import Iterable, Sequence

from pg_changelog.kinesis.stream import MOST_RECORDS, Record, shard_seconds, size_of


class Waves:
    def __init__(self, records: Iterable[Record]) -> None:
        self._queues: dict[str, deque[Record]] = {}
        for record in records:
            self._queues.setdefault(record[0], deque()).append(record)
        self._ready = deque(self._queues)

    def __bool__(self) -> bool:
        return bool(self._queues)

    def take(self, most_bytes: int) -> list[Record]:
        """Call `settle` with them before taking more."""
        taken: list[Record] = []
        size = 0

        def fits(record: Record) -> bool:
            return not taken or (len(taken) < MOST_RECORDS and size + size_of(record) <= most_bytes)

        while self._ready and fits(self._queues[self._ready[0]][0]):
            queue = self._queues[self._ready.popleft()]
            seconds = 0.0
            while True:
                taken.append(queue.popleft())
                size += size_of(taken[-1])
                seconds += shard_seconds(taken[-1])
                may_join = taken[-1][3] and queue and queue[0][3]
                if not (may_join and fits(queue[0]) and seconds + shard_seconds(queue[0]) <= 1):
                    break
        return taken

    def settle(self, taken: Sequence[Record], failures: Sequence[object]) -> None:
        for record, failure in zip(reversed(taken), reversed(failures), strict=True):
            if failure:
                self._queues[record[0]].appendleft(record)
        for key in reversed(dict.fromkeys(record[0] for record in taken)):
            if self._queues[key]:
                self._ready.appendleft(key)
            else:
                del self._queues[key]
