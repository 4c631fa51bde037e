"""Sends each change to the targets of its table's name, and follows renames, drops and gaps."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from pg_changelog import Chunk, Event, Plan, Relation, Table
from pg_changelog.lake import rows
from pg_changelog.lake.columns import ColumnNames
from pg_changelog.lake.config import Config, Output
from pg_changelog.lake.errors import RELOAD_HINT, REPAIR_HINT, LakeError, report
from pg_changelog.lake.gaps import Gap
from pg_changelog.lake.history import History
from pg_changelog.lake.leaves import LeafState
from pg_changelog.lake.names import Name, Position
from pg_changelog.lake.partitions import name_of
from pg_changelog.lake.progress import Naming
from pg_changelog.lake.replay import replayed
from pg_changelog.lake.rows import Stamp
from pg_changelog.lake.shapes import Shape
from pg_changelog.lake.targets import Targets, Writer

_HELD_BYTES = 32 << 20
_DETACHED = "it was detached with its rows"


class _Rows(NamedTuple):
    table: Table
    batch: pa.RecordBatch


class _Description(NamedTuple):
    table: Table
    stamp: Stamp


Step = _Rows | Event | _Description


class Router:
    """Decisions depend only on positions, so they are the same when a part of the log is reread."""

    def __init__(self, config: Config, targets: Targets) -> None:
        self._config = config
        self._targets = targets
        self._progress = targets.progress
        self._partitions = targets.progress.partitions
        self._leaves = targets.progress.leaves
        self._column_names = ColumnNames(config).of
        self._descriptions: list[_Description] = []
        self._held_at_most = 0
        """Bytes, in histories and landings. It saves adding them up for each batch."""

    def plan(self, table: Table, lsn: int, seq: int) -> Plan | None:
        """The exporter calls this for each description, before it returns the earlier changes."""
        name = name_of(table)
        self._descriptions.append(_Description(table, Stamp(lsn, seq, None)))
        self._partitions.record(table, (lsn, seq))
        history = self._config.history(name)
        wanted = history or self._config.files.of(name)
        # After a rename to an unwanted name, the old name's truncate needs this change's time.
        if not wanted and not self._may_leave_a_target(table, (lsn, seq)):
            return None
        names = self._column_names(name, table) if wanted else None
        return Plan(names, before_image=not history or history.capture_before_image)

    def split(self, chunk: Chunk) -> tuple[list[Step], list[Step]]:
        """Returns the steps of the finished transactions and of the unfinished one, in order."""
        end = (chunk.position, rows.LAST_SEQ)
        # Only a transaction's last alter counts, so that a swap's temporary name gets no target.
        last_alters = {(e.lsn, e.table.id): e for e in chunk.events if _is_bare_alter(e)}
        events = [e for e in chunk.events if not _is_bare_alter(e)] + list(last_alters.values())
        for event in events:
            self._progress.announce(event)
            if event.description:
                self._partitions.record(event.description, (event.lsn, event.seq))
        steps: list[tuple[Position, Step]] = []
        moves = list(map(rows.just_before, self._leaf_moves()))
        by_table: dict[int, set[Position]] = defaultdict(set)
        for event in events:
            for concerned in filter(None, (event.table, event.partition)):
                by_table[concerned.id].add((event.lsn, event.seq))
        for batch in chunk.batches:
            cuts = [*moves, *by_table[batch.table.id]]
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

    def _leaf_moves(self) -> Iterator[Position]:
        """Yields the positions at which a leaf is described under another table than before."""
        tables: dict[int, int] = {}
        for table, stamp in self._descriptions:
            known = self._leaves.before(table.leaf.id, stamp.position)
            if tables.get(table.leaf.id, known.table_id if known else table.id) != table.id:
                yield stamp.position
            tables[table.leaf.id] = table.id

    def _may_leave_a_target(self, table: Table, position: Position) -> bool:
        earlier = self._progress.of_table(table.id, position)
        names = [name_of(each.table) for each in self._descriptions if each.table.id == table.id]
        names += [earlier.name] if earlier else []
        return any(self._config.history(name) or self._config.files.of(name) for name in names)

    def _follow_description(self, table: Table, stamp: Stamp) -> None:
        self._meet(table, stamp)
        if not self._targets.of(name_of(table)):
            # The rows of an unwanted table are not read, so any change may have added one.
            self._move_leaf(table.leaf.id, table.id, stamp)

    def _meet(self, table: Table, stamp: Stamp) -> None:
        name = name_of(table)
        self._targets.claim(name, table.id)
        if history := self._targets.history(name):
            history.add_leaf(table, self._column_names(name, table))
            settings = self._config.history(name)
            if settings and self._partitions.becomes_wanted(table, settings.wants, stamp.position):
                cause = f"earlier changes to {name_of(table.leaf)} were left out"
                self._record_gap(name, Gap(stamp.position, cause))
        elif not self._has_name(table.id, name, (stamp.lsn, stamp.seq + 1)):
            self._progress.record(Naming(stamp.position, table.id, name))

    def _enter(self, table: Table, stamp: Stamp, empties: bool) -> None:
        """Readies the targets of the table's name for what it has at this position."""
        name = name_of(table)
        self._targets.claim(name, table.id)
        history, unsent = self._targets.history(name), self._progress.unsent
        if table.root.id != table.id and unsent.get(table.root.id):
            self._spare_root(table.root.id, stamp)
        if not self._has_name(table.id, name, stamp.position):
            self._take_name(table, name, stamp, empties)
        elif history and not history.shapes and table.id in unsent and table.partitioned:
            cause = "a partition was attached with its rows"
            history.gaps = {gap for gap in history.gaps if gap.cause != _DETACHED}
            parts = unsent[table.id]
            history.gaps |= {Gap(rows.just_before(stamp.position), cause, part) for part in parts}
        elif history and not history.shapes and not empties and self._missed_rows(name, stamp):
            self._record_gap(name, Gap(stamp.position, "its earlier rows were not recorded"))

    def _spare_root(self, root_id: int, stamp: Stamp) -> None:
        """With partition-root=off an attach brings the root no rows, as only its leaves show."""
        naming = self._progress.of_table(root_id, stamp.position)
        if not naming or not (history := self._targets.history(naming.name)) or not history.shapes:
            return
        if needless := {gap for gap in history.gaps if gap.part in self._progress.unsent[root_id]}:
            history.gaps -= needless
            history.pending = history.pending or (stamp.lsn if stamp.lsn > history.lsn else None)

    def _follow_rows(self, table: Table, batch: pa.RecordBatch) -> None:
        empties = pa.table(batch.slice(0, 1)).filter(rows.EMPTIES_TABLE).num_rows > 0
        self._enter(table, Stamp.of_first(batch), empties)
        self._emit(name_of(table), batch, table)
        self._follow_leaves(table, batch)

    def _follow_described(self, table: Table, stamp: Stamp) -> None:
        """Takes the description that a DDL change has."""
        name = name_of(table)
        self._meet(table, stamp)
        self._enter(table, stamp, empties=False)
        if (history := self._targets.history(name)) and history.lsn < stamp.lsn:
            history.describe(name, table, self._column_names(name, table), stamp)
        earlier = self._leaves.before(table.leaf.id, stamp.position)
        if not earlier or earlier.table_id == table.id:
            return
        if earlier.is_empty:
            self._leaves.record(table.leaf.id, LeafState(stamp.position, table.id, True))
        else:
            self._move_leaf(table.leaf.id, table.id, stamp)

    def _follow_leaves(self, table: Table, batch: pa.RecordBatch) -> None:
        """Notices an attach or detach without a DDL change, and which leaves are left empty."""
        name, kinds = name_of(table), batch["_change_type"]
        settings = self._config.history(name) or self._config.files.of(name)
        for part, first, last in rows.partition_ends(batch):
            leaf, stamp = part or table.id, Stamp.of_first(batch.slice(first))
            is_reloaded = not stamp.xid or kinds[first].as_py() == "TRUNCATE"
            brings_rows = self._move_leaf(leaf, table.id, stamp) and not is_reloaded
            if (
                brings_rows
                and settings
                and part not in self._partitions.left_out(name, settings.wants, stamp.position)
            ):
                cause = "a partition was attached or detached with rows"
                self._record_gap(name, Gap(stamp.position, cause, part), REPAIR_HINT)
            if kinds[last].as_py() == "TRUNCATE":
                emptied = Stamp.of_first(batch.slice(last)).position
                self._leaves.record(leaf, LeafState(emptied, table.id, True))

    def _move_leaf(self, leaf: int, table_id: int, stamp: Stamp) -> bool:
        """Returns whether the leaf had rows in another table, whose targets then lose them."""
        earlier = self._leaves.before(leaf, stamp.position)
        self._leaves.record(leaf, LeafState(stamp.position, table_id, False))
        if not earlier or earlier.table_id == table_id or earlier.is_empty:
            return False
        former = self._progress.of_table(earlier.table_id, stamp.position)
        if former and self._has_name(former.table_id, former.name, stamp.position):
            reason, part = ("attach", None) if leaf == former.table_id else ("detach", leaf)
            self._emit(former.name, stamp.truncate(reason, part))
        return True

    def _missed_rows(self, name: Name, stamp: Stamp) -> bool:
        """Whether a new history lacks earlier changes, other than those to unwanted partitions."""
        settings, naming = self._config.history(name), self._progress.of_name(name, stamp.position)
        if not settings or not naming or self._progress.began_late:
            return True
        span = naming.position, stamp.position
        return not self._partitions.were_all_left_out(name, settings.wants, *span)

    def _follow_ddl(self, event: Event) -> None:
        stamp = Stamp(event.lsn, event.seq, event.time, event.xid, event.context)
        if event.action == "create":
            self._follow_create(event, stamp)
        if event.description:
            self._follow_described(event.description, stamp)
        elif event.action == "drop":
            self._follow_drop(event, stamp)
        else:
            self._follow_name(event.table, stamp)
        if event.partition and event.action in ("attach", "detach"):
            self._follow_partition(event.action, event.table, event.partition, stamp)

    def _follow_create(self, event: Event, stamp: Stamp) -> None:
        leaf, table = (event.partition or event.table).id, event.description or event.table
        earlier = self._leaves.before(leaf, stamp.position)
        may_have_rows = earlier is not None and not earlier.is_empty
        # Capture also says this of a table that it has lost sight of and found empty.
        if may_have_rows and event.description:
            self._empty(table.id, stamp, "replace", leaf if leaf != table.id else None)
        # CREATE TABLE AS is announced after its rows.
        if event.description or not may_have_rows:
            self._leaves.record(leaf, LeafState(stamp.position, table.id, True))
        if self._progress.began_late:
            self._progress.created.add(table.id)

    def _follow_name(self, table: Relation, stamp: Stamp) -> None:
        name, known = name_of(table), self._progress.of_table(table.id, stamp.position)
        if not known or self._has_name(table.id, name, stamp.position):
            return
        history = self._targets.history(known.name)
        if history and history.shapes:
            shape = history.shape_at(self._end_of(known, stamp))
            if shape.table_id == table.id:
                self._targets.claim(name, table.id)
                self._take_name(shape.table, name, stamp, empties=False)

    def _follow_drop(self, event: Event, stamp: Stamp) -> None:
        """With partition-root=off, a partition has targets of its own."""
        leaf = (event.partition or event.table).id
        self._leaves.record(leaf, LeafState(stamp.position, event.table.id, True))
        if event.partition:
            self._empty(event.table.id, stamp, "drop", leaf)
        if (name := self._empty(leaf, stamp, "drop")) and (history := self._targets.history(name)):
            history.note_drop(stamp.position)

    def _empty(
        self, table_id: int, stamp: Stamp, reason: str, part: int | None = None
    ) -> Name | None:
        """Truncates the targets of a table that still has its name, and returns that."""
        after = stamp.lsn, stamp.seq + 1
        naming = self._progress.of_table(table_id, after)
        if not naming or not self._has_name(table_id, naming.name, after):
            return None
        self._emit(naming.name, stamp.truncate(reason, part))
        return naming.name

    def _follow_partition(self, action: str, root: Relation, leaf: Relation, stamp: Stamp) -> None:
        """With partition-root=off, a leaf's rows stay in its own table, and the root has none."""
        name, earlier = name_of(root), self._leaves.before(leaf.id, stamp.position)
        if action == "detach":
            self._empty(root.id, stamp, "detach", leaf.id)
        if earlier and earlier.is_empty:
            return
        if action == "detach":
            self._leaves.record(leaf.id, LeafState(stamp.position, leaf.id, False))
            if (not earlier or earlier.table_id != leaf.id) and not self._is_partitioned(leaf):
                self._record_unsent_rows(leaf, stamp, _DETACHED)
            return
        if self._partitions.gathers_leaves(name):
            self._move_leaf(leaf.id, root.id, stamp)
        settings = self._config.history(name) or self._config.files.of(name)
        if not settings or settings.wants(name, name_of(leaf)):
            cause = f"{name_of(leaf)} was attached with its rows"
            self._record_unsent_rows(root, stamp, cause, leaf.id)

    def _is_partitioned(self, table: Relation) -> bool:
        """Such a table has no rows to lack. Its partitions are attached to it one by one."""
        history = self._targets.history(name_of(table))
        shapes = history.shapes if history else []
        return any(shape.table_id == table.id and shape.table.partitioned for shape in shapes)

    def _record_unsent_rows(
        self, table: Relation, stamp: Stamp, cause: str, part: int | None = None
    ) -> None:
        """A table without a history cannot store the gap. Its naming opens one at its first row."""
        name, unsent = name_of(table), self._progress.unsent
        self._targets.claim(name, table.id)
        if not self._progress.of_table(table.id, stamp.position):
            if self._progress.of_name(name, stamp.position):
                self._emit(name, stamp.truncate("replace"))
            self._progress.record(Naming(stamp.position, table.id, name))
            if not self._progress.began_late:
                unsent.setdefault(table.id, [])
        if part and table.id in unsent and part not in unsent[table.id]:
            unsent[table.id].append(part)
        self._record_gap(name, Gap(stamp.position, cause, part), REPAIR_HINT)
        if (history := self._targets.history(name)) and history.shapes:
            history.pending = history.pending or (stamp.lsn if stamp.lsn > history.lsn else None)

    def _has_name(self, table_id: int, name: Name, position: Position) -> bool:
        naming = self._progress.of_table(table_id, position)
        return naming is not None and naming == self._progress.of_name(name, position)

    def _take_name(self, table: Table, name: Name, stamp: Stamp, empties: bool) -> None:
        """Empties the targets of the table's old name, and gives its rows to those of `name`."""
        earlier = self._progress.of_table(table.id, stamp.position)
        was_taken = self._progress.of_name(name, stamp.position) is not None
        if earlier and self._has_name(table.id, earlier.name, stamp.position):
            self._emit(earlier.name, stamp.truncate("rename"), skipped=self._targets.history(name))
        self._progress.record(Naming(stamp.position, table.id, name))
        if empties or all(writer.lsn >= stamp.lsn for writer in self._targets.of(name)):
            return
        if earlier or was_taken:
            self._emit(name, stamp.truncate("rename" if earlier else "replace"), table)
        if earlier:
            with self._targets.guard(name, *(writer.url for writer in self._targets.of(name))):
                self._copy(earlier, table, name, stamp)
        elif self._progress.began_late and table.id not in self._progress.created:
            cause = "the log's beginning was gone before the first sync"
            self._record_gap(name, Gap(stamp.position, cause))

    def _end_of(self, naming: Naming, stamp: Stamp) -> Position:
        """Returns the last position before `stamp` at which the naming was still in force."""
        successor = self._progress.successor(naming)
        return rows.just_before(min(successor.position if successor else stamp.position, stamp[:2]))

    def _copy(self, earlier: Naming, table: Table, name: Name, stamp: Stamp) -> None:
        history, end = self._targets.history(earlier.name), self._end_of(earlier, stamp)
        if self._targets.has_set_aside(earlier.name):
            raise LakeError(f"it was renamed from {earlier.name}, which is set aside")
        if (
            not history
            or not history.shapes
            or history.shape_at(end).table_id != table.id
            or (history.lsn and history.start > end[0])
        ):
            cause = f"it was renamed from {earlier.name}, whose rows no history holds"
            return self._record_gap(name, Gap(stamp.position, cause))
        names = self._column_names(name, table)
        with replayed(history, end, bears_gaps=True) as replay:
            replay.convert(Shape.describe(table, names, stamp.position, replay.shape))
            for batch in replay.rows():
                labelled = stamp.label(batch, "INSERT", "rename")
                self._emit(name, labelled.select([*names, *rows.OWN.names]), table)
        for part, cause in replay.open_gaps.items():
            self._record_gap(name, Gap(stamp.position, cause, part), REPAIR_HINT)

    def _record_gap(self, name: Name, gap: Gap, hint: str = RELOAD_HINT) -> None:
        if any(writer.lsn < gap.position[0] for writer in self._targets.of(name)):
            report("warning", f"the lake lacks rows of {name}: {gap.cause}", hint)
        if (history := self._targets.history(name)) and history.lsn < gap.position[0]:
            history.gaps.add(gap)

    def _emit(
        self,
        name: Name,
        batch: pa.RecordBatch,
        table: Table | None = None,
        skipped: History | None = None,
    ) -> None:
        """Without `table`, the batch is a truncate, and the history `skipped` does not get it."""
        history, landing = self._targets.history(name), self._targets.landing(name)
        config = self._config
        if history and (new := self._new_rows(batch, name, config.history(name), history)).num_rows:
            if table:
                position = Stamp.of_first(new).position
                history.reshape(name, table, self._column_names(name, table), position)
                history.append(new)
            elif history.shapes and history.name == name and history is not skipped:
                history.append(new)
        if (
            landing
            and (new := self._new_rows(batch, name, config.files.of(name), landing)).num_rows
        ):
            landing.append(new)
        self._held_at_most += 2 * batch.get_total_buffer_size()
        self._bound_memory()

    def _new_rows(
        self, batch: pa.RecordBatch, name: Name, settings: Output | None, writer: Writer
    ) -> pa.RecordBatch:
        new = rows.after(batch, writer.lsn)
        if not settings or not new.num_rows:
            return new
        position = Stamp.of_first(new).position
        return rows.without(new, self._partitions.left_out(name, settings.wants, position))

    def _bound_memory(self) -> None:
        targets = self._targets
        while self._held_at_most > _HELD_BYTES:
            self._held_at_most = sum(writer.held_bytes for writer in targets.writers)
            if self._held_at_most > _HELD_BYTES:
                writer = max(targets.writers, key=lambda writer: writer.held_bytes)
                with targets.guard(writer.name, writer.url):
                    writer.write(targets.source)


def _is_bare_alter(event: Event) -> bool:
    return event.action == "alter" and not event.description


def _cut(batch: pa.RecordBatch, positions: list[Position]) -> Iterator[pa.RecordBatch]:
    for position in positions:
        if count := rows.count_up_to(batch, position):
            yield batch.slice(0, count)
            batch = batch.slice(count)
    if batch.num_rows:
        yield batch
