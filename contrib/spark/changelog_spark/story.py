"""What the timeline says of each table: its names, shapes, leaves and gaps.

These are the rules of formats/apply.md that concern more than one row.
"""

import dataclasses
import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from changelog_spark.bronze import Bronze, Position, TableName, as_changes, since, union
from changelog_spark.shapes import Field, Shape
from changelog_spark.timeline import Line

Wants = Callable[[TableName], bool]
Partition = int | None


@dataclass(eq=False)
class Story:
    """One table, under all its names. Its lines are in the order of their last positions."""

    lines: list[Line] = field(default_factory=list)
    has_changes: bool = False  # in bronze
    gap: str | None = None
    departures: list[tuple[Position, Partition]] = field(default_factory=list)
    """Where a leaf left it, and took its rows along."""

    @property
    def names(self) -> set[TableName]:
        return {line.name for line in self.lines}

    @functools.cached_property
    def shapes(self) -> dict[str, Shape]:
        """By description. Each column has the fill that all descriptions together give it."""
        described = (line.description for line in self.lines if line.description)
        parsed = {description: Shape.parse(description) for description in described}
        filled = {f.id: f for shape in parsed.values() for f in shape.fields if f.fill is not None}
        forgotten = self._forgotten(parsed)

        def with_fill(own: Field) -> Field:
            if own.id in filled and filled[own.id].type == own.type:
                return dataclasses.replace(filled[own.id], name=own.name)
            is_known = own.id not in filled and own.id not in forgotten
            return dataclasses.replace(own, is_fill_known=is_known or own.fill is not None)

        return {
            description: dataclasses.replace(shape, fields=tuple(map(with_fill, shape.fields)))
            for description, shape in parsed.items()
        }

    @property
    def shape(self) -> Shape:
        """A partitioned table's own description may lack the key that its leaves have."""
        shapes = [self.shapes[line.description] for line in self.lines if line.description]
        return next((each for each in reversed(shapes) if each.stores_rows), shapes[-1])

    def _by_leaf(self, shapes: dict[str, Shape]) -> dict[Partition, list[Shape]]:
        by_leaf = defaultdict(list)
        for line in self.lines:
            if (
                line.kind != "truncate"
                and line.description
                and shapes[line.description].stores_rows
            ):
                by_leaf[line.partition_id].append(shapes[line.description])
        return by_leaf

    def _forgotten(self, shapes: dict[str, Shape]) -> set[int | str]:
        """The added columns for which no leaf proves that the lack of a fill means NULL."""
        proven: set[int | str] = set()
        firsts = []
        for own in self._by_leaf(shapes).values():
            firsts.append({f.id for f in own[0].fields})
            for before, after in itertools.pairwise(own):
                if before.storage == after.storage:
                    proven |= {f.id for f in after.fields} - {f.id for f in before.fields}
        columns = {f.id for shape in shapes.values() for f in shape.fields}
        return columns - columns.intersection(*firsts) - proven

    def leaf_shapes(self) -> list[Shape]:
        return [shapes[-1] for shapes in self._by_leaf(self.shapes).values()]

    def key_periods(self) -> Iterable[tuple[list[Partition], list[list[Shape]]]]:
        """Leaves that had the same keys in turn, with the shapes that they had under each."""
        groups: dict[object, tuple[list[Partition], list[list[Shape]]]] = {}
        for leaf, shapes in self._by_leaf(self.shapes).items():
            runs = [list(run) for _, run in itertools.groupby(shapes, lambda each: each.key_ids)]
            keys = tuple(run[0].key_ids for run in runs)
            leaves, periods = groups.setdefault(keys, ([], [[] for _ in runs]))
            leaves.append(leaf)
            for period, run in zip(periods, runs, strict=True):
                period.extend(run)
        age = {line.description: line.last for line in self.lines}
        for leaves, periods in groups.values() or [([], [[self.shape]])]:
            yield leaves, [sorted(set(p), key=lambda each: age[each.description]) for p in periods]

    def first_touched(self, news: Sequence[Line]) -> Position | None:
        """The position from which a batch with these lines affects it."""
        ids, names = {line.table_id for line in self.lines} - {None}, self.names
        own = [
            line.first
            for line in news
            if line.table_id in ids or (line.table_id is None and line.name in names)
        ]
        start = min((line.first for line in news), default=None)
        return min(own + [at for at, _ in self.departures if start and at >= start], default=None)

    def changes(self, bronze: Bronze, start: Position = (0, 0)) -> DataFrame:
        """Its changes in bronze, and a truncate for each departure."""
        conditions = []
        for name in self.names:
            lines = [line for line in self.lines if line.name == name]
            told = F.coalesce("description", "row")
            texts = {text for line in lines if (text := line.description or line.deed)}
            is_anonymous = told.isNull() & since(min(line.first for line in lines))
            conditions.append(name.matches() & (told.isin(*texts) | is_anonymous))
        departures = [
            as_changes(
                bronze.spark.range(1),
                lsn=F.lit(at[0]),
                seq=F.lit(at[1]),
                step=F.lit(0),
                op=F.lit("truncate"),
                partition_id=F.lit(leaf),
            )
            for at, leaf in self.departures
            if at >= start
        ]
        return union([bronze.read(functools.reduce(operator.or_, conditions), start), *departures])


@dataclass
class _Leaf:
    table_id: int
    is_empty: bool = False  # known to be
    gap: str | None = None


def _follow_leaves(stories: dict[object, Story], lines: Sequence[Line], wants: Wants) -> None:
    """A line stands for its first and last change, which are all that matter here."""
    leaves: dict[int, _Leaf] = {}
    emptied: set[int] = set()
    events = [(at, line) for line in lines for at in {line.first, line.last}]
    for at, line in sorted(events, key=operator.itemgetter(0)):
        if line.table_id is None or line.kind == "alter":
            continue
        leaf_id, moves = line.partition_id or line.table_id, line.kind in ("attach", "detach")
        # With partition-root=off no change is reported under a root, and a leaf keeps its rows.
        if moves and not stories[line.table_id].shapes:
            continue
        former = leaf_id if line.kind == "attach" else line.table_id
        leaf = leaves.setdefault(leaf_id, _Leaf(former, is_empty=former in emptied))
        joined = leaf_id if line.kind == "detach" else line.table_id
        if leaf.table_id != joined:
            if leaf.table_id in stories and line.kind != "detach":
                part = None if leaf.table_id == leaf_id else leaf_id
                stories[leaf.table_id].departures.append((at, part))
            leaf.table_id = joined
            leaf.gap = None if leaf.is_empty else "a partition was attached or detached with rows"
        if line.kind == "row":
            leaf.is_empty = False
            if not wants(line.name):
                leaf.gap = f"it had rows as {line.name}, which --tables leaves out"
        elif line.kind == "create":
            leaf.is_empty = leaf.is_empty or not _has_rows_before(stories[joined], line, at)
        elif not moves:
            if leaf_id == joined:
                emptied.add(joined)
            for each in leaves.values() if leaf_id == joined else [leaf]:
                if each.table_id == joined:
                    each.is_empty, each.gap = True, None
    for leaf in leaves.values():
        if leaf.gap and leaf.table_id in stories:
            stories[leaf.table_id].gap = leaf.gap


def _has_rows_before(story: Story, created: Line, at: Position) -> bool:
    """The rows of CREATE TABLE AS come before its DDL change."""
    own = (line for line in story.lines if line.partition_id == created.partition_id)
    return any(line.kind == "row" and line.first < at for line in own)


def tell(lines: Sequence[Line], wants: Wants) -> list[Story]:
    """A table without an id is known by its name."""
    stories: dict[object, Story] = defaultdict(Story)
    with_ids = {line.name for line in lines if line.table_id is not None}
    for line in sorted(lines, key=lambda line: line.last):
        if line.table_id is not None or line.name not in with_ids:
            story = stories[line.table_id or line.name]
            story.lines.append(line)
            story.has_changes |= bool(line.description) and wants(line.name)
    _follow_leaves(stories, lines, wants)
    return list(stories.values())


def holders(stories: Iterable[Story]) -> dict[TableName, Story]:
    """Of the tables that were last seen under a name, the one that was seen latest."""
    in_order = sorted(stories, key=lambda story: story.lines[-1].last)
    return {story.lines[-1].name: story for story in in_order}
