"""Random writes and DDL. Many statements do not fit the tables as they are, and simply fail."""

import itertools
from collections import Counter

import psycopg2

SETUP = """
CREATE SCHEMA side;
CREATE PUBLICATION feed;
CREATE TYPE mood AS ENUM ('m1', 'm2', 'm3');
CREATE TYPE pair AS (a int, m mood);
CREATE DOMAIN moods AS mood[];
CREATE TYPE span AS RANGE (subtype = mood);
"""
MOOD = "(enum_range(NULL::mood))[1 + i % 3]"
VALUES = {
    "integer": "i * (1 - i % 3)",
    "bigint": "i",
    "oid": "i",
    "text": "CASE i % 7 WHEN 0 THEN (SELECT string_agg(md5(i || '.' || g), '') "
    "FROM generate_series(1, 100) g) WHEN 1 THEN NULL ELSE 'v' || i END",
    "character varying": "'v' || i",
    "cidr": "('10.0.0.' || i % 250)::cidr",
    "inet": "('10.0.0.' || i % 250)::inet",
    "mood": MOOD,
    "moods": f"ARRAY[{MOOD}, NULL]",
    "span": f"span({MOOD}, NULL)",
    "pair": f"jsonb_populate_record(NULL::pair, jsonb_build_object('a', i, 'm', {MOOD}))",
}
RETYPED = {"integer": ["oid", "bigint"], "cidr": ["inet"], "character varying": ["text"]}
TABLES = """SELECT oid::regclass::text FROM pg_class
    WHERE relkind IN ('r', 'p') AND relname ~ '^(t|x)[0-9]+$' AND {} ORDER BY relname"""
COLUMNS = """SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
      AND attname NOT IN ('id', 'part') ORDER BY attnum"""
PARTS = 4


class Migrations:
    """Each method named `do_*` gives one kind of statement. Tables are named `tN` or `xN`."""

    def __init__(self, db, random):
        self.db, self.random = db, random
        self.numbers = itertools.count(1)
        self.done = Counter()
        self.kinds = [name[3:] for name in dir(self) if name.startswith("do_")]
        self.kinds += ["insert"] * 8 + ["update"] * 5 + ["delete", "create", "attach"] * 2
        db.sql(SETUP)
        db.sql("SET lock_timeout = '200ms'; SET client_min_messages = error")
        self.slow = db.connect(options="-c lock_timeout=200ms").cursor()
        for kind in ["create"] * 4 + ["create_root"] + ["create_partition"] * 2 + ["insert"] * 8:
            self.run(self.db.connection.cursor(), [kind])
        for _ in range(4):
            self.run(self.db.connection.cursor(), ["publish"])

    def run(self, cursor, kinds):
        try:
            cursor.execute("; ".join(getattr(self, f"do_{kind}")() for kind in kinds))
        except (psycopg2.Error, IndexError):
            return
        self.done.update(kinds)

    def step(self):
        """One transaction. Now and then another stays open across several of them."""
        chance = self.random.random()
        if chance < 0.03:
            self.slow.execute("COMMIT; BEGIN")
            self.run(self.slow, [self.random.choice(self.kinds)])
        elif chance < 0.15:
            self.finish()
        kinds = self.random.choices(self.kinds, k=self.random.choice([1, 1, 1, 2, 3]))
        self.run(self.db.connection.cursor(), kinds)

    def finish(self):
        self.slow.execute("COMMIT")

    def pick(self, *choices):
        return self.random.choice(choices)

    def table(self, condition="true"):
        return self.pick(*self.db.sql(TABLES.format(condition)))[0]

    def top(self):
        return self.table("NOT relispartition")

    def column(self, table):
        return self.pick(*self.db.sql(COLUMNS, table))

    def new(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def name(self):
        """Few enough that names come back."""
        return self.pick("t", "t", "t", "x") + str(self.random.randrange(12))

    def some(self):
        return f"id % 3 = {self.random.randrange(3)}"

    def part(self):
        return self.random.randrange(PARTS)

    def do_insert(self):
        table, first = self.table(), next(self.numbers) * 10
        columns = self.db.sql(COLUMNS, table)
        names = "".join(f", {name}" for name, _ in columns)
        values = "".join(f", {VALUES[type]}" for _, type in columns)
        return (
            f"INSERT INTO {table} (id, part{names}) SELECT i, {self.part()}{values} "
            f"FROM generate_series({first}, {first + self.random.randrange(6)}) i"
        )

    def do_update(self):
        name, type = self.column(table := self.table())
        value = f"(SELECT {VALUES[type]} FROM (SELECT id + {next(self.numbers)} AS i) s)"
        return f"UPDATE {table} SET {name} = {value} WHERE {self.some()}"

    def do_move_rows(self):
        change = self.pick("id = id + 100000", f"part = {self.part()}")
        return f"UPDATE {self.table()} SET {change} WHERE {self.some()}"

    def do_delete(self):
        return f"DELETE FROM {self.table()} WHERE {self.some()}"

    def do_truncate(self):
        return f"TRUNCATE {self.table()}"

    def definition(self):
        types = self.random.sample(list(VALUES), 2)
        key = self.pick(", PRIMARY KEY (id, part)", ", PRIMARY KEY (id, part)", "")
        return f"(id int NOT NULL, part int NOT NULL, c1 {types[0]}, c2 {types[1]}{key})"

    def do_create(self):
        return f"CREATE TABLE {self.name()} {self.definition()}"

    def do_create_as(self):
        return f"CREATE TABLE {self.name()} AS TABLE {self.table()}"

    def do_create_root(self):
        return f"CREATE TABLE {self.name()} {self.definition()} PARTITION BY LIST (part)"

    def root(self):
        return self.table("relkind = 'p'")

    def do_create_partition(self):
        nested = self.pick("", "", "", "PARTITION BY LIST (part)")
        bound = f"FOR VALUES IN ({self.part()})"
        return f"CREATE TABLE {self.name()} PARTITION OF {self.root()} {bound} {nested}"

    def do_create_like(self):
        name, root = self.name(), self.root()
        return (
            f"CREATE TABLE {name} (LIKE {root} INCLUDING ALL); INSERT INTO {name} TABLE {root}; "
            f"UPDATE {name} SET id = id + 1000000"
        )

    def do_attach(self):
        root, part = self.root(), self.part()
        alike = (
            "(SELECT array_agg(attname ORDER BY attname) FROM pg_attribute "
            "WHERE attrelid = {} AND NOT attisdropped)"
        )
        same = f"{alike.format('pg_class.oid')} = {alike.format(f'{root!r}::regclass')}"
        table = self.table(f"NOT relispartition AND oid <> {root!r}::regclass AND {same}")
        return (
            f"UPDATE {table} SET part = {part} WHERE part <> {part}; "
            f"ALTER TABLE {root} ATTACH PARTITION {table} FOR VALUES IN ({part})"
        )

    def do_detach(self):
        table = self.table("relispartition")
        query = "SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = %s::regclass"
        return f"ALTER TABLE {self.db.value(query, table)} DETACH PARTITION {table}"

    def do_drop(self):
        return f"DROP TABLE {self.table()}"

    def do_rename(self):
        return f"ALTER TABLE {self.table()} RENAME TO {self.name()}"

    def do_swap(self):
        a, b = (self.table("relnamespace = 'public'::regnamespace") for _ in range(2))
        steps = (a, "t99"), (b, a), ("t99", b)
        return "; ".join(f"ALTER TABLE {old} RENAME TO {new}" for old, new in steps)

    def do_set_schema(self):
        return f"ALTER TABLE {self.table()} SET SCHEMA {self.pick('public', 'side')}"

    def do_add_column(self):
        column = self.pick(
            *VALUES, "int DEFAULT 7", "text DEFAULT 'd'", "bigint DEFAULT random() * 9"
        )
        if column == "mood":
            column += " DEFAULT enum_first(NULL::mood)"
        return f"ALTER TABLE {self.top()} ADD c{self.random.randrange(6)} {column}"

    def do_add_generated(self):
        name, _ = self.column(table := self.top())
        value = self.pick("id * 2", f"CASE WHEN {name} IS NULL THEN part END")
        return (
            f"ALTER TABLE {table} ADD g{self.random.randrange(2)} int GENERATED ALWAYS AS "
            f"({value}) STORED"
        )

    def do_drop_column(self):
        return f"ALTER TABLE {(table := self.top())} DROP {self.column(table)[0]}"

    def do_rename_column(self):
        name, _ = self.column(table := self.top())
        return f"ALTER TABLE {table} RENAME {name} TO c{self.random.randrange(6)}"

    def do_retype(self):
        name, type = self.column(table := self.top())
        return f"ALTER TABLE {table} ALTER {name} TYPE {self.pick(*RETYPED.get(type, ['text']))}"

    def do_vacuum(self):
        return f"{self.pick('VACUUM FULL', 'VACUUM FULL', 'ANALYZE')} {self.table()}"

    def do_persistence(self):
        unlogged = self.db.sql(TABLES.format("relpersistence = 'u'"))
        if unlogged and self.pick(True, True, False):
            return f"ALTER TABLE {self.pick(*unlogged)[0]} SET LOGGED"
        return f"ALTER TABLE {self.table('relkind = ' + repr('r'))} SET UNLOGGED"

    def do_identity(self):
        identity = self.pick("FULL", "FULL", "DEFAULT", "NOTHING")
        return f"ALTER TABLE {self.table()} REPLICA IDENTITY {identity}"

    def do_key(self):
        table = self.table()
        query = "SELECT conname FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'p'"
        drops = [f'DROP CONSTRAINT "{name}"' for (name,) in self.db.sql(query, table)]
        adds = self.pick([], ["ADD PRIMARY KEY (id)"], ["ADD PRIMARY KEY (part, id)"])
        return f"ALTER TABLE {table} {', '.join(drops + adds)}"

    def do_relabel(self):
        label = self.pick(*self.db.value("SELECT enum_range(NULL::mood)::text[]"))
        return f"ALTER TYPE mood RENAME VALUE '{label}' TO 'm{self.random.randrange(6)}'"

    def do_attribute(self):
        name = self.pick("b", "c")
        change = self.pick(f"ADD ATTRIBUTE {name} int", f"DROP ATTRIBUTE {name}")
        return f"ALTER TYPE pair {change}"

    def do_publish(self):
        limits = ["", ""]
        if self.db.server.major >= 15:
            limits += ["WHERE (id % 2 = 0)", "WHERE (part < 2)", "(id, part, c1)"]
        return f"ALTER PUBLICATION feed ADD TABLE {self.table()} {self.pick(*limits)}"

    def do_unpublish(self):
        listed = "oid IN (SELECT prrelid FROM pg_publication_rel)"
        return f"ALTER PUBLICATION feed DROP TABLE {self.table(listed)}"
