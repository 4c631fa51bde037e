"""The nodes of a plan that keep their rows in a table."""

from collections.abc import Callable, Iterable, Sequence

from pg_changelog.views.errors import NotDifferential
from pg_changelog.views.graph import Step, listed, where
from pg_changelog.views.kinds import MOST_KEY_COLUMNS
from pg_changelog.views.nodes import Lookup, Node, indexes, project
from pg_changelog.views.syntax import Column

_MOST_SORTED_BYTES = 600


class Stored(Node):
    def __init__(self, source: Node, like: str, columns: Iterable[Column], rows: str) -> None:
        """`rows` is the query that fills it."""
        super().__init__(source.graph, like, columns, "")
        self.relation = f"changelog.view_{self.graph.view}_{self.name}"
        self._source, self._rows = source, rows
        self._indexes: dict[str, None] = {}
        self.graph.target.rows(
            f"""CREATE TABLE {self.relation} AS {self.graph.with_inputs(rows)} WITH NO DATA;
            ALTER TABLE {self.relation} REPLICA IDENTITY FULL"""
        )

    def steps(self) -> list[Step]:
        """DELETE, unlike TRUNCATE, neither waits for readers nor shows them an empty table."""
        return [
            Step("full", f"DELETE FROM {self.relation}"),
            Step("full", f"INSERT INTO {self.relation} {self._rows}"),
            *(Step("index", f"CREATE INDEX ON {self.relation} {each}") for each in self._indexes),
            Step("full", f"ANALYZE {self.relation}"),
            *super().steps(),
            *self._upkeep(),
        ]

    def _upkeep(self) -> list[Step]:
        """The steps that change the table, other than those that give its delta."""
        raise NotImplementedError

    def can_look_up(self, lookup: Lookup) -> bool:
        return True

    def prepare_for(self, lookup: Lookup) -> None:
        for method, columns in indexes(self, lookup):
            self._indexes[f"USING {method} ({listed(columns)})"] = None

    def in_groups(self, keys: Sequence[Column], changed: Node) -> str:
        """The condition for rows whose keys are among the changes of a node.

        It may also hold for other whole groups, which does no harm.
        """
        if not keys:
            return "true"
        self._indexes[f"({hash_of(self, keys)})"] = None
        hashes = f"SELECT DISTINCT {hash_of(self, keys)} FROM {changed.delta().relation} AS x"
        return f"{hash_of(self, keys)} = ANY (ARRAY({hashes}))"

    def group(self, keys: Sequence[Column], *more: str) -> str:
        """FROM and WHERE for the rows that have the keys of the row `g`."""
        if keys:
            more = (
                f"{hash_of(self, keys, 't')} = {hash_of(self, keys, 'g')}",
                f"record_eq(ROW({listed(keys, table='t')}), ROW({listed(keys, table='g')}))",
                *more,
            )
        return f"FROM {self.relation} AS t{where(more)}"

    def whole_group(self, keys: Sequence[Column]) -> str:
        if keys:
            self._indexes[f"({hash_of(self, keys)})"] = None
        return self.group(keys)

    def first(self, keys: Sequence[Column], order: Sequence[tuple[Column, str]], limit: str) -> str:
        """A query whose rows include the first ones of `g`'s group, and which reads few others.

        A text that is too long for the index may be anywhere in the order, so it is always
        included.
        """
        indexed, texts = [], []
        for column, direction in order[:MOST_KEY_COLUMNS]:
            [kind] = self.graph.kinds(self, [column])
            if not kind.is_sortable or direction.startswith("USING"):
                break
            indexed.append(f"{column.name} {direction}")
            texts += [] if kind.is_short or not kind.is_text else [column.name]
        if order and not indexed:
            self.graph.notes.append(f"no index gives the order of {order[0][0].name}")
        short = " AND ".join(
            f"coalesce(octet_length({t}), 0) <= {_MOST_SORTED_BYTES}" for t in texts
        )
        leading = [hash_of(self, keys)] if keys else []
        if leading or indexed:
            self._indexes[f"({listed(leading, indexed)}){where([short] if short else [])}"] = None
        rest = f"{order_by(order)} {limit}"
        if not short:
            return f"SELECT * {self.group(keys)}{rest}"
        self._indexes[f"({listed(leading or ['(0)'])}) WHERE NOT ({short})"] = None
        long = self.group(keys, f"NOT ({short})")
        return f"(SELECT * {self.group(keys, short)}{rest}) UNION ALL SELECT * {long}"


def order_by(order: Iterable[tuple[Column, str]], table: str = "") -> str:
    terms = listed(f"{listed([c], table=table)} {direction}".rstrip() for c, direction in order)
    return f" ORDER BY {terms}" if terms else ""


def hash_of(node: Node, keys: Sequence[Column], table: str = "") -> str:
    """Is the same for keys that GROUP BY takes as equal, NULLs included."""
    kinds = node.graph.kinds(node, keys)
    hashed = [key for key, kind in zip(keys, kinds, strict=True) if kind.is_hashable]
    if not hashed:
        raise NotDifferential(f"groups by the type {kinds[0].name or 'of ' + keys[0].name} alone")
    return f"hash_record_extended(ROW({listed(hashed, table=table)}), 0)"


def image_of(columns: Iterable[Column], table: str = "") -> str:
    """Is the same for rows that print the same. It works for types that have no `=`."""
    return f'ROW({listed(columns, table=table)})::text COLLATE "C"'


def _netted(node: Node, changes: str) -> str:
    """Adds up the weights of the same rows, and leaves out those that cancel."""
    names, selected = listed(node.columns) or "()", listed(node.columns, ["w"])
    if all(kind.is_exact for kind in node.graph.kinds(node, node.columns)):
        return (
            f"SELECT {listed(node.columns, ['sum(w)'])} FROM {changes} AS x "
            f"GROUP BY {names} HAVING sum(w) <> 0"
        )
    return (
        f"SELECT {selected} FROM (SELECT DISTINCT ON (image) {names}, "
        f"sum(w) OVER (PARTITION BY image) AS w FROM (SELECT {selected}, "
        f"{image_of(node.columns)} AS image FROM {changes} AS x) AS x) AS x WHERE w <> 0"
    )


class Bag(Stored):
    """A copy of another node. The hash of its text finds a row."""

    def __init__(self, source: Node) -> None:
        self._hash = f"hashtextextended({image_of(source.columns)}, 0)"
        selected = listed(source.columns, [f"{self._hash} AS row_hash"])
        rows = f"SELECT {selected} FROM {source.relation} AS x"
        super().__init__(source, "rows", source.columns, rows)
        self._indexes["(row_hash)"] = None
        self._own = self.delta()

    def _delta_steps(self) -> list[Step]:
        changes = self._source.delta()
        return [self._gather(_netted(self, changes.relation), [changes])]

    def _upkeep(self) -> list[Step]:
        table, own = self.relation, self._own
        remove = (
            f"WITH gone AS (DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT found.place FROM "
            f"(SELECT w, {image_of(self.columns)} AS image FROM {own.relation} WHERE w < 0) AS d, "
            f"LATERAL (SELECT ctid AS place FROM {table} "
            f"WHERE row_hash = hashtextextended(image, 0) "
            f"AND {image_of(self.columns)} = image LIMIT -w) AS found)) RETURNING 1) "
            f"SELECT changelog.view_require(count(*) = "
            f"(SELECT -sum(least(w, 0)) FROM {own.relation})) FROM gone"
        )
        add = (
            f"INSERT INTO {table} SELECT {listed(self.columns, [self._hash])} "
            f"FROM {own.relation}, generate_series(1, w)"
        )
        return [Step("delta", remove, [own.name], by_index=True), Step("delta", add, [own.name])]


class Keyed(Stored):
    """Rows that are computed by group. A batch replaces the groups in which `changed` has changes.

    `rows` gives the query for the groups that meet a condition on the keys of `read`.
    """

    def __init__(
        self,
        like: str,
        columns: Iterable[Column],
        keys: Sequence[Column],
        changed: Node,
        read: Stored,
        rows: Callable[[str], str],
    ) -> None:
        super().__init__(changed, like, columns, rows("true"))
        self._stale = self.in_groups(keys, changed)
        self._fresh = rows(read.in_groups(keys, changed))

    def _replacing(self) -> str:
        gone = listed(self.columns, ["-1 AS w"])
        return f"WITH gone AS (DELETE FROM {self.relation} WHERE {self._stale} RETURNING {gone})"

    def _delta_steps(self) -> list[Step]:
        step = self._gather(
            _netted(self, "(TABLE gone UNION ALL TABLE came)"), [self._source.delta()], True
        )
        came = f"INSERT INTO {self.relation} {self._fresh} RETURNING {listed(self.columns, ['1'])}"
        return [step._replace(sql=f"{self._replacing()}, came AS ({came}) {step.sql}")]

    def _upkeep(self) -> list[Step]:
        sql = f"{self._replacing()} INSERT INTO {self.relation} {self._fresh}"
        step = Step("delta", sql, [self._source.delta().name], by_index=True)
        return [] if self._is_read else [step]


def store(node: Node, columns: Iterable[Column]) -> Stored:
    """A node with a table that has at least these columns."""
    return node if isinstance(node, Stored) else Bag(project(node, columns))
