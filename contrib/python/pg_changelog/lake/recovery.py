"""Derives a type 2 table's LSN from its rows, after a checkpoint has dropped its marker."""

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog.lake.engine import value
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.history import History
from pg_changelog.lake.partitions import Parts
from pg_changelog.lake.replay import replayed
from pg_changelog.lake.rows import LAST_SEQ
from pg_changelog.lake.shapes import DROPPED, Column
from pg_changelog.lake.table import LakeTable


def last_lsn(
    target: LakeTable, history: History, left_out: Parts, table_id: int, columns: list[Column]
) -> int:
    """Returns the LSN of the last transaction that shows in the rows, or 0 if there are none.

    The table may have seen later ones that changed nothing, or ended rows at a time that does not
    identify their LSN. Applying those again is harmless if rows have a key.
    """
    lsn, ended = target.greatest("_commit_version"), target.greatest("__END_AT")
    if lsn is None:
        return 0
    lsn = max(lsn, ended if isinstance(ended, int) else _first_at(history, ended))
    kept = [(c.id, c.name, c.arrow) for c in columns if c.id != DROPPED]
    in_force = history.shape_at((lsn, LAST_SEQ))
    for shape in (in_force, *(each for each in history.shapes if each.position[0] > lsn)):
        if shape.table_id == table_id and kept == [(c.id, c.name, c.arrow) for c in shape.columns]:
            lsn = lsn if shape is in_force else shape.position[0]
            if lsn <= history.lsn and (
                shape.key or _has_as_many_rows(target, history, left_out, lsn)
            ):
                return int(lsn)
            break
    raise LakeError(
        f"{target.url} has lost the marker of its position, and its rows do not tell it",
        "choose another target_table, or remove the table to rebuild it from the history",
    )


def _first_at(history: History, time: object) -> int:
    if time is None:
        return 0
    batches = history.scan(["_commit_timestamp"])
    found = (batch.filter(pc.equal(batch["_commit_timestamp"], time)) for batch in batches)
    return min((pc.min(b["_commit_version"]).as_py() for b in found if b.num_rows), default=0)


def _has_as_many_rows(target: LakeTable, history: History, left_out: Parts, lsn: int) -> bool:
    ends = target.scan(pa.schema([target.schema.field("__END_AT")]))
    with replayed(history, (lsn, LAST_SEQ), left_out) as replay:
        count = value(replay.connection, "SELECT count(*) FROM state")
    return bool(count == sum(batch[0].null_count for batch in ends))
