"""A history table: every change to the table of one name."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pg_changelog import Table, _selection
from pg_changelog.lake import rows
from pg_changelog.lake.config import Config
from pg_changelog.lake.errors import LakeError, report
from pg_changelog.lake.gaps import Gap
from pg_changelog.lake.names import Name, Position
from pg_changelog.lake.places import Places
from pg_changelog.lake.progress import Progress, Source
from pg_changelog.lake.rows import LAST_SEQ, Stamp
from pg_changelog.lake.shapes import Shape, place, renamed
from pg_changelog.lake.storage import from_document, to_document
from pg_changelog.lake.table import DataFile, LakeTable, Place, Written

PROPERTY = "pg_changelog.history"


class TargetTaken(LakeError):
    """A target holds something else. `is_ours` if that is another table of this lake."""

    def __init__(self, url: str, holder: object, name: Name, section: str) -> None:
        super().__init__(
            f"{name} cannot be written to {url}, which holds {holder}",
            f"set another target_table in [{name.section}.{section}], "
            f'or target_table = "{{source_schema}}_{{source_table}}..." in [{section}]',
        )
        self.is_ours = isinstance(holder, Name)


class History:
    """Appended rows are held, then written, then committed; `scan` sees them at every stage.

    In Delta, shapes and new columns are committed just before their rows. If the rows never
    follow, the shapes are beyond `lsn`, and the next run ignores them.
    """

    def __init__(self, where: Place, name: Name) -> None:
        self._place = where
        self.folder = where.folder
        self.url = where.url
        self.target = where.open()
        self.stored = self._read_record(name)
        self.name = Name(self.stored["schema"], self.stored["name"]) if self.stored else name
        self.has_lost_marker = bool(self.target and not self.target.lsn)
        if self.target and self.has_lost_marker:
            # Commits hold whole transactions, so the table is complete up to its last row's LSN.
            self.target.lsn = self.target.greatest("_commit_version") or 0
        shapes = map(Shape.from_json, self.stored.get("shapes", ()))
        self.shapes = [shape for shape in shapes if shape.position[0] <= self.lsn]
        stored_gaps = [*self.stored.get("gaps", ()), *self.stored.get("partition_gaps", ())]
        self.gaps = {Gap((lsn, seq), *rest) for lsn, seq, *rest in stored_gaps}
        self.created: int | None = self.stored.get("created")
        """The LSN of a first shape that came without rows, until those from then expire."""
        self._drop = tuple(self.stored.get("dropped", ()))
        if self._drop and self._drop[0] > self.lsn:
            self._drop = ()
        fields = self.target.schema if self.target else ()
        self._types = {f.name: f.type for f in fields if f.name not in rows.OWN.names}
        self._held: list[pa.RecordBatch] = []
        self._written: list[DataFile] = []
        self._replaced: list[DataFile] = []
        self._pending_rows = 0
        self.held_bytes = 0
        self.pending: int | None = None
        """The first LSN that is not committed."""
        self.end = self.lsn
        """The LSN up to which nothing is missing."""
        self.end_time: datetime | None = None
        self.may_lack_rows = False

    def _read_record(self, name: Name) -> dict[str, Any]:
        if not self.target:
            return {}
        record = self.target.get_property(PROPERTY)
        if record is None:
            raise TargetTaken(self.url, "a table that is no history", name, "change_history")
        return from_document(record, self.url)

    @property
    def lsn(self) -> int:
        return self.target.lsn if self.target else 0

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([*self._types.items(), *rows.OWN])

    @property
    def start(self) -> int:
        """The first LSN. After expiry it is the baseline's."""
        lows = [f.statistics.get("min._commit_version") for f in self._target.files()]
        if None in lows:
            batches = self.scan(["_commit_version"])
            lows = [pc.min(batch["_commit_version"]).as_py() for batch in batches]
        return min((low for low in (*lows, self.created) if low is not None), default=self.lsn)

    @property
    def is_dropped(self) -> bool:
        """Whether the last that it has is the drop of its table."""
        return bool(self._drop)

    @property
    def ends_with_drop(self) -> bool:
        """Like `is_dropped`, and no rows are known to be missing since."""
        return self.is_dropped and all(gap.position < self._drop for gap in self.gaps)

    @property
    def _target(self) -> LakeTable:
        assert self.target
        return self.target

    def shape_at(self, position: Position) -> Shape:
        earlier = (shape for shape in reversed(self.shapes) if shape.position <= position)
        return next(earlier, self.shapes[0])

    def spans(self, first: Position, last: Position) -> list[tuple[Shape, Position, Position]]:
        """Cuts a range where the shape changes. Returns each part's shape, start and end."""
        shapes = [self.shape_at(first)]
        shapes += [each for each in self.shapes if shapes[0].position < each.position <= last]
        cuts = [shape.position for shape in shapes[1:]]
        return list(zip(shapes, [first, *cuts], [*map(rows.just_before, cuts), last], strict=True))

    def scan(
        self, columns: Sequence[str], first: Position = (0, 0), last: Position = (LAST_SEQ, 0)
    ) -> Iterator[pa.RecordBatch]:
        """Yields the rows from `first` to `last`, in any order, with their positions."""
        whole = self.schema
        wanted = dict.fromkeys([*columns, "_commit_version", "_sequence"])
        schema = pa.schema(whole.field(name) for name in wanted)
        inside = rows.up_to(last) & ~rows.up_to(rows.just_before(first))
        written: Iterator[pa.RecordBatch] = iter(())
        if self.target:
            files = [*([] if self._replaced else self.target.files()), *self._written]
            written = self.target.read((f for f in files if f.may_hold(first[0], last[0])), schema)
        held = (rows.conform(batch, schema) for batch in tuple(self._held))
        for batch in itertools.chain(written, held):
            yield from pa.table(batch).filter(inside).to_batches()

    def first_change(self, first: Position, last: Position) -> Stamp:
        """Finds the range's first change, or gives its start if another program deleted all."""
        if time := next((each.time for each in self.shapes if each.position == first), None):
            return Stamp(*first, time)
        order = [("_commit_version", "ascending"), ("_sequence", "ascending")]
        stamps = (
            Stamp(row["_commit_version"], row["_sequence"], row["_commit_timestamp"])
            for batch in self.scan(["_commit_timestamp"], first, last)
            for row in batch.sort_by(order).slice(0, 1).to_pylist()
        )
        return min(stamps, key=lambda stamp: stamp.position, default=Stamp(*first, None))

    def reshape(self, name: Name, table: Table, names: Sequence[str], position: Position) -> None:
        """Sets the table and the columns that the next appended rows have."""
        last = self.shapes[-1] if self.shapes else None
        self.require_owner(name, table.id)
        self.name = name
        if not last or not last.fits(table, names):
            shape = Shape.describe(table, names, position, last)
            shape.follows_drop = self.is_dropped
            renames = self._rename_columns(shape, last) if last else {}
            self.shapes.append(place(shape, self.shapes, self._types, renames.values()))
        self.shapes[-1].note_key(table)
        self._drop = ()

    def _rename_columns(self, shape: Shape, last: Shape) -> dict[str, str]:
        """Where the format allows, a column's earlier values move to its new name."""
        renames = renamed(shape, last, self._types) if self._place.renames_columns else {}
        if not renames:
            return {}

        def new(name: str) -> str:
            return renames.get(name, name)

        if self.target:
            old = self.target.schema
            schema = pa.schema(field.with_name(new(field.name)) for field in old)
            self.target.stage(schema, {new(name): name for name in old.names})
        self._types = {new(name): type for name, type in self._types.items()}
        self._held = [b.rename_columns(list(map(new, b.schema.names))) for b in self._held]
        for each in self.shapes:
            each.columns = tuple(dataclasses.replace(c, stored=new(c.stored)) for c in each.columns)
        return renames

    def require_owner(self, name: Name, table_id: int) -> None:
        """A table that moves to another schema may keep its history."""
        if name != self.name and self.shapes and self.shapes[-1].table_id != table_id:
            raise TargetTaken(self.url, self.name, name, "change_history")

    def describe(self, name: Name, table: Table, names: Sequence[str], stamp: Stamp) -> None:
        """Takes a description that comes without rows."""
        before = len(self.shapes)
        self.reshape(name, table, names, stamp.position)
        self.add_leaf(table, names)
        if len(self.shapes) > before:
            self.shapes[-1].time = stamp.time
        if not before:
            self.created = stamp.lsn
        self.pending = self.pending or stamp.lsn

    def add_leaf(self, table: Table, names: Sequence[str]) -> None:
        if self.shapes and self.shapes[-1].fits(table, names):
            self.shapes[-1].add_leaf(table, self.shapes[-2] if len(self.shapes) > 1 else None)

    def append(self, batch: pa.RecordBatch) -> None:
        self._held.append(as_stored(batch, self.shapes[-1]))
        self.held_bytes += batch.get_total_buffer_size()
        self._pending_rows += batch.num_rows
        self.pending = self.pending or batch["_commit_version"][0].as_py()

    def note_drop(self, position: Position) -> None:
        if self.shapes and position[0] > self.lsn:
            self._drop = position

    def write(self, source: Source) -> None:
        """Moves the held rows out of memory."""
        if not self.target:
            properties = {PROPERTY: self._record(source)}
            self.target = self._place.create(self.schema, properties)
        self._evolve()
        self._written += self.target.write(self._held)
        self._held, self.held_bytes = [], 0

    def commit(self, source: Source, lsn: int) -> Written:
        """`lsn` must be the end of a transaction, with all rows up to it appended."""
        self.write(source)
        properties = {PROPERTY: self._record(source)}
        self._target.commit(self._written, self._replaced, lsn=lsn, properties=properties)
        written = Written(self._pending_rows, sum(file.size for file in self._written))
        self._written, self._replaced, self._pending_rows, self.pending = [], [], 0, None
        return written

    def save_record(self, source: Source) -> None:
        record = self._record(source)
        if record != self._target.get_property(PROPERTY):
            self._target.set_property(PROPERTY, record)

    def _record(self, source: Source) -> str:
        committed = sum(shape.position[0] <= self.lsn for shape in self.shapes)
        for shape in self.shapes[: max(committed - 2, 0)]:
            shape.leaves = []
        optional = {
            "partition_gaps": sorted([*g.position, g.cause, g.part] for g in self.gaps if g.part),
            "created": self.created,
            "dropped": self._drop,
        }
        return to_document(
            {
                **source._asdict(),
                "schema": self.name.schema,
                "name": self.name.table,
                "shapes": [shape.to_json() for shape in self.shapes],
                "gaps": sorted([*g.position, g.cause] for g in self.gaps if not g.part),
                **{key: value for key, value in optional.items() if value},
            }
        )

    def _evolve(self) -> None:
        """Gives the table the new columns. In Delta, widening one writes all rows again."""
        target, schema = self._target, self.schema
        present = {field.name: field.type for field in target.schema}
        if all(present.get(field.name) == field.type for field in schema):
            return
        origins = {name: name for name in present}
        # The columns that stay the same keep what another program has noted on them.
        schema = pa.schema(
            target.schema.field(f.name) if present.get(f.name) == f.type else f for f in schema
        )
        keeps_files = target.keeps_files(schema, origins)
        target.stage(schema, origins)
        if not keeps_files:
            files = [*([] if self._replaced else target.files()), *self._written]
            self._written, self._replaced = target.write(target.read(files, schema)), target.files()


def as_stored(batch: pa.RecordBatch, shape: Shape) -> pa.RecordBatch:
    stored = {column.name: column.stored for column in shape.columns}
    return batch.rename_columns([stored.get(name, name) for name in batch.schema.names])


def open_history(config: Config, table: str) -> History:
    """Opens a history for reading. `table` is the name as a user typed it."""
    places = Places(config)
    # The progress is read first, so that the table is at least as far as the progress says.
    progress = Progress(places.storage, config.subscriber)
    config = config.knowing(progress.partitions, progress.spares)
    [name] = find_tables(table, config, progress, one=True)
    settings = config.history(name)
    if not settings:
        raise LakeError(f"{name} has no history", f"enable [change_history] in {config.path}")
    history = History(places.of(settings, name), name)
    if not history.shapes or history.name != name:
        raise LakeError(
            f"there is no history of {name} in {history.url}",
            f"check the name, and run changelog-lake sync {config.path} --once",
        )
    history.may_lack_rows = progress.no_snapshot
    if progress.key(history.url) in progress.set_aside:
        report(
            "warning",
            f"sync has set {name} aside, so its history is behind",
            "see changelog status",
        )
    elif progress.key(history.url) in progress.targets:
        history.end, history.end_time = max(history.lsn, progress.complete), progress.time
    return history


def all_histories(config: Config, progress: Progress) -> list[History]:
    places = Places(config)
    names = sorted({each.name for each in progress.first_namings()})
    found = (History(places.of(own, n), n) for n in names if (own := config.history(n)))
    return [history for history in found if history.shapes]


def is_current(history: History, progress: Progress) -> bool:
    """The source may still have a table that is not: as a partition, or outside the selection."""
    return not history.is_dropped and not progress.leaves.is_attached(history.shapes[-1].table_id)


def find_tables(typed: str, config: Config, progress: Progress, *, one: bool) -> list[Name]:
    """Finds the tables with a history that a list covers. `one` ignores partitions' names."""
    try:
        patterns, hint = _selection.parse(typed), "write TABLE or SCHEMA.TABLE"
    except ValueError as error:
        patterns, hint = (), f'{error}; write TABLE or SCHEMA.TABLE, with "quotes" as in SQL'
    kept = sorted(each.name for each in progress.first_namings() if config.history(each.name))
    found = [
        name
        for name in kept
        if any(
            pattern.covers(*lineage)
            for lineage in ([(name,)] if one else progress.partitions.lineages(name))
            for pattern in patterns
        )
    ]
    is_plain = len(patterns) == 1 and not patterns[0].is_wild
    # A shell removes the quotes of "Orders".
    literal = [name for name in kept if typed in (name.table, ".".join(name))]
    found = (found or literal) if is_plain else (literal or found)
    if one and len(found) > 1:
        raise LakeError(f"{typed} could be {' or '.join(map(str, found))}", "write SCHEMA.TABLE")
    if not found and not is_plain:
        raise LakeError(f"{typed} names no table that has a history", hint)
    return found or [Name(patterns[0].schema or "public", patterns[0].table)]
