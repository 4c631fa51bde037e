"""Sends each change to the targets of its table's name, and acts when names change hands."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from pg_changelog import Chunk, Event, Plan, Relation, Table
from pg_changelog.lake import dimension, engine, rows
from pg_changelog.lake.config import Config, Output
from pg_changelog.lake.errors import LakeError, Unreplayable, report
from pg_changelog.lake.history import History
from pg_changelog.lake.names import Name, quote, toml_key
from pg_changelog.lake.partitions import name_of
from pg_changelog.lake.progress import Naming
from pg_changelog.lake.replay import Replay
from pg_changelog.lake.rows import Position, Stamp
from pg_changelog.lake.shapes import Shape
from pg_changelog.lake.targets import Targets, Writer

_HELD_BYTES = 32 << 20


class _Rows(NamedTuple):
    table: Table
    batch: pa.RecordBatch


class _Description(NamedTuple):
    table: Table
    stamp: Stamp


Step = _Rows | Event | _Description


class Router:
    """It decides by positions alone, so a run that repeats part of the log decides the same."""

    def __init__(self, config: Config, targets: Targets) -> None:
        self._config = config
        self._targets = targets
        self._progress = targets.progress
        self._partitions = targets.progress.partitions
        self._descriptions: list[_Description] = []

    def plan(self, table: Table, lsn: int, seq: int) -> Plan | None:
        """For the exporter, which calls it before it hands over the earlier changes."""
        name = name_of(table)
        self._descriptions.append(_Description(table, Stamp(lsn, seq, None)))
        self._partitions.record(table, (lsn, seq))
        history = self._config.history(name)
        wanted = history or self._config.files.of(name)
        # A table that leaves for a name that is not wanted still needs its first change's time.
        if not wanted and not self._may_leave_a_target(table, (lsn, seq)):
            return None
        names = self._column_names(name, table) if wanted else None
        return Plan(names, before_image=not history or history.capture_before_image)

    def split(self, chunk: Chunk) -> tuple[list[Step], list[Step]]:
        """In order, what belongs to transactions that have ended, and to one that has not."""
        end = (chunk.position, rows.LAST_SEQ)
        # A swap goes through a temporary name, which deserves no target.
        last_alters = {(e.lsn, e.table.id): e for e in chunk.events if e.action == "alter"}
        events = [e for e in chunk.events if e.action != "alter"] + list(last_alters.values())
        for event in events:
            self._progress.announce(event)
        steps: list[tuple[Position, Step]] = []
        for batch in chunk.batches:
            cuts = [(e.lsn, e.seq) for e in events if e.table.id == batch.table.id]
            cuts += map(rows.just_before, self._partitions.renamings(name_of(batch.table)))
            cuts += [end] if batch.last_lsn > chunk.position else []
            for piece in _cut(pa.record_batch(batch), sorted(cuts)):
                steps.append((Stamp.of_first(piece).position, _Rows(batch.table, piece)))
        steps += [((event.lsn, event.seq), event) for event in events]
        steps += [(each.stamp.position, each) for each in self._descriptions]
        self._descriptions = []
        steps.sort(key=lambda step: step[0])
        return [s for at, s in steps if at <= end], [s for at, s in steps if at > end]

    def route(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, Event):
                self._follow_ddl(step)
            elif isinstance(step, _Rows):
                self._follow_rows(*step)
            else:
                self._follow_description(*step)

    def _may_leave_a_target(self, table: Table, position: Position) -> bool:
        earlier = self._progress.of_table(table.id, position)
        names = [name_of(each.table) for each in self._descriptions if each.table.id == table.id]
        names += [earlier.name] if earlier else []
        return any(self._config.history(name) or self._config.files.of(name) for name in names)

    def _column_names(self, name: Name, table: Table) -> list[str]:
        renames = self._config.rename_columns.get(name, {})
        ours = [*rows.OWN.names, *(dimension.RESERVED if self._config.auto_cdc.of(name) else ())]
        taken = {each.lower(): "one that changelog-lake adds" for each in ours}
        names = [renames.get(column.name, column.name) for column in table.columns]
        for column, new in zip(table.columns, names, strict=True):
            if new.lower() in taken:
                raise LakeError(
                    f"the column {quote(new)} of {name} is named like {taken[new.lower()]}",
                    f'add rename_columns = {{ {toml_key(column.name)} = "NEW_NAME" }} '
                    f"to [{name.section}]",
                )
            taken[new.lower()] = f"the column {quote(column.name)}, and Delta ignores case"
        return names

    def _follow_description(self, table: Table, stamp: Stamp) -> None:
        name = name_of(table)
        if history := self._targets.history(name):
            history.witness(table, self._column_names(name, table))
            own = self._config.history(name)
            if own and self._partitions.enters(table, own.wants, stamp.position):
                self._note_gap(
                    name, stamp, f"earlier changes to {name_of(table.leaf)} were left out"
                )
        elif not self._holds(table.id, name, (stamp.lsn, stamp.seq + 1)):
            self._progress.record(Naming(stamp.position, table.id, name))

    def _follow_rows(self, table: Table, batch: pa.RecordBatch) -> None:
        name, stamp = name_of(table), Stamp.of_first(batch)
        empties = pa.table(batch.slice(0, 1)).filter(rows.EMPTIES_TABLE).num_rows > 0
        history = self._targets.history(name)
        if not self._holds(table.id, name, stamp.position):
            self._arrive(table, name, stamp, empties)
        elif history and not history.shapes and not empties and self._missed_rows(name, stamp):
            self._note_gap(name, stamp, "its earlier rows were not recorded")
        self._emit(name, batch, table)

    def _missed_rows(self, name: Name, stamp: Stamp) -> bool:
        """A history may begin late if the table's earlier changes were to other partitions."""
        own, naming = self._config.history(name), self._progress.of_name(name, stamp.position)
        if not own or not naming or self._progress.began_late:
            return True
        span = naming.position, stamp.position
        return not self._partitions.were_all_left_out(name, own.wants, *span)

    def _follow_ddl(self, event: Event) -> None:
        name = name_of(event.table)
        stamp = Stamp(event.lsn, event.seq, event.time, event.xid, event.context)
        if event.action == "create" and self._progress.began_late:
            self._progress.created.add(event.table.id)
        known = self._progress.of_table(event.table.id, stamp.position)
        if known and not self._holds(event.table.id, name, stamp.position):
            history = self._targets.history(known.name)
            if history and history.shapes:
                shape = history.shape_at(self._end_of(known, stamp))
                if shape.table_id == event.table.id:
                    self._arrive(shape.table, name, stamp, empties=False)
        holds = self._holds(event.table.id, name, (stamp.lsn, stamp.seq + 1))
        if event.action in ("drop", "detach") and holds:
            leaf = event.partition.id if event.partition else None
            self._emit(name, stamp.truncate(event.action, leaf))
        if event.partition and event.action == "detach":
            self._gains_rows(event.partition, stamp, "it was detached with its rows")
        had_rows = event.partition and self._progress.of_table(event.partition.id, stamp.position)
        own = self._config.history(name)
        is_left_out = own and event.partition and not own.wants(name, name_of(event.partition))
        if had_rows and event.action == "attach" and not is_left_out:
            self._gains_rows(event.table, stamp, f"{had_rows.name} was attached with its rows")

    def _gains_rows(self, table: Relation, stamp: Stamp, cause: str) -> None:
        """Rows that come without changes. A table without a history learns of it at its first."""
        name = name_of(table)
        if not self._progress.of_table(table.id, stamp.position):
            self._progress.record(Naming(stamp.position, table.id, name))
        if (history := self._targets.history(name)) and history.shapes:
            self._note_gap(name, stamp, cause)
            history.pending = history.pending or (stamp.lsn if stamp.lsn > history.lsn else None)

    def _holds(self, table_id: int, name: Name, position: Position) -> bool:
        naming = self._progress.of_table(table_id, position)
        return naming is not None and naming == self._progress.of_name(name, position)

    def _arrive(self, table: Table, name: Name, stamp: Stamp, empties: bool) -> None:
        """The table has a new name, or the name a new table."""
        earlier = self._progress.of_table(table.id, stamp.position)
        was_taken = self._progress.of_name(name, stamp.position) is not None
        if earlier and self._holds(table.id, earlier.name, stamp.position):
            self._emit(earlier.name, stamp.truncate("rename"), spared=self._targets.history(name))
        self._progress.record(Naming(stamp.position, table.id, name))
        if empties or all(writer.lsn >= stamp.lsn for writer in self._targets.of(name)):
            return
        if earlier or was_taken:
            self._emit(name, stamp.truncate("rename" if earlier else "replace"), table)
        if earlier:
            try:
                self._copy(earlier, table, name, stamp)
            except Unreplayable as error:
                self._note_gap(name, stamp, error.message)
        elif self._progress.began_late and table.id not in self._progress.created:
            self._note_gap(name, stamp, "the log's beginning was gone before the first sync")

    def _end_of(self, naming: Naming, stamp: Stamp) -> Position:
        """The last position, before `stamp`, at which the name was still that table's."""
        successor = self._progress.successor(naming)
        return rows.just_before(min(successor.position if successor else stamp.position, stamp[:2]))

    def _copy(self, earlier: Naming, table: Table, name: Name, stamp: Stamp) -> None:
        history, end = self._targets.history(earlier.name), self._end_of(earlier, stamp)
        if (
            not history
            or not history.shapes
            or history.shape_at(end).table_id != table.id
            or (history.lsn and history.start > end[0])
        ):
            raise Unreplayable(f"it was renamed from {earlier.name}, whose rows no history holds")
        names = self._column_names(name, table)
        with engine.connect() as connection:
            replay = Replay(connection, history)
            replay.run(end)
            replay.convert(Shape.describe(table, names, stamp.position, replay.shape))
            for batch in replay.rows():
                labelled = stamp.label(batch, "INSERT", "rename")
                self._emit(name, labelled.select([*names, *rows.OWN.names]), table)

    def _note_gap(self, name: Name, stamp: Stamp, cause: str) -> None:
        if any(writer.lsn < stamp.lsn for writer in self._targets.of(name)):
            hint = "copy the table again with changelog resnapshot"
            report("warning", f"the lake lacks rows of {name}: {cause}", hint)
        if (history := self._targets.history(name)) and history.lsn < stamp.lsn:
            history.gaps[stamp.position] = cause

    def _emit(
        self,
        name: Name,
        batch: pa.RecordBatch,
        table: Table | None = None,
        spared: History | None = None,
    ) -> None:
        """Rows without `table` are truncates, which do not go to the history `spared`."""
        history, landing = self._targets.history(name), self._targets.landing(name)
        config = self._config
        if history and (new := self._new_rows(batch, name, config.history(name), history)).num_rows:
            if table:
                position = Stamp.of_first(new).position
                history.reshape(name, table, self._column_names(name, table), position)
                history.append(new)
            elif history.shapes and history.name == name and history is not spared:
                history.append(new)
        if (
            landing
            and (new := self._new_rows(batch, name, config.files.of(name), landing)).num_rows
        ):
            landing.append(new)
        self._bound_memory()

    def _new_rows(
        self, batch: pa.RecordBatch, name: Name, own: Output | None, writer: Writer
    ) -> pa.RecordBatch:
        new = rows.after(batch, writer.lsn)
        if not own or not new.num_rows:
            return new
        position = Stamp.of_first(new).position
        return rows.without(new, self._partitions.left_out(name, own.wants, position))

    def _bound_memory(self) -> None:
        writers = self._targets.writers
        while sum(writer.held_bytes for writer in writers) > _HELD_BYTES:
            max(writers, key=lambda writer: writer.held_bytes).write(self._targets.source)


def _cut(batch: pa.RecordBatch, positions: list[Position]) -> Iterator[pa.RecordBatch]:
    for position in positions:
        if count := rows.count_up_to(batch, position):
            yield batch.slice(0, count)
            batch = batch.slice(count)
    if batch.num_rows:
        yield batch
