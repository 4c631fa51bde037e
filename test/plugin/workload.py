"""A seeded random workload of DML, savepoints, prepared transactions and DDL."""

import itertools

from plugin.reading import large_text

VALUES = {
    "integer": ["id * 7 % 13", "-1"],
    "bigint": ["id * 1000000007::bigint"],
    "numeric": ["id / 8.0", "'NaN'", "1e30"],
    "double precision": ["id / 3.0", "id * 0.25"],
    "text": ["'v' || id % 5", "''", f"CASE WHEN id % 40 = 0 THEN {large_text()} END"],
    "boolean": ["id % 3 = 0"],
    "timestamp with time zone": ["'2026-01-01'::timestamptz + id * interval '1.5 s'"],
    "integer[]": ["ARRAY[id, NULL]"],
}
DEFAULTS = {"integer": "7", "numeric": "1.50", "text": "'fill'", "integer[]": "'{1}'"}
SHAPES = [
    "CREATE TABLE {t} (id int PRIMARY KEY, a text, b int)",
    "CREATE TABLE {t} (a text, id int PRIMARY KEY); ALTER TABLE {t} REPLICA IDENTITY FULL",
    "CREATE TABLE {t} (id int, a numeric); ALTER TABLE {t} REPLICA IDENTITY FULL",
    """CREATE TABLE {t} (id int NOT NULL, a text); CREATE UNIQUE INDEX {t}_i ON {t} (id);
       ALTER TABLE {t} REPLICA IDENTITY USING INDEX {t}_i""",
    """CREATE TABLE {t} (id int PRIMARY KEY, a text) PARTITION BY HASH (id);
       CREATE TABLE {t}_0 PARTITION OF {t} FOR VALUES WITH (MODULUS 2, REMAINDER 0);
       CREATE TABLE {t}_1 (a text, id int NOT NULL); ALTER TABLE {t}_1 REPLICA IDENTITY FULL;
       ALTER TABLE {t} ATTACH PARTITION {t}_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1)""",
]


class Writer:
    """One connection with a schema of its own, so that several can interleave without waiting."""

    def __init__(self, db, schema, rng):
        self.cursor, self.schema, self.rng = db.connect().cursor(), schema, rng
        self.numbers = itertools.count(1)
        self.next_id = 1
        self.savepoints = None  # outside a transaction
        self.run(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
        for shape in SHAPES:
            self.run(shape.format(t=self.name("t")))

    def run(self, statement):
        self.cursor.execute(statement)
        return self.cursor.fetchall() if self.cursor.description else []

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def tables(self):
        query = f"""SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition
                    AND relnamespace = '{self.schema}'::regnamespace ORDER BY 1"""
        return [name for (name,) in self.run(query)]

    def columns(self, table):
        return self.run(f"""
            SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
            WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped
                AND attname <> 'id' ORDER BY attnum""")

    def value(self, type_name):
        return f"({self.rng.choice([*VALUES[type_name] * 2, 'NULL'])})::{type_name}"

    def some_rows(self):
        return f"id % {self.rng.choice([2, 7, 50])} = {self.rng.randrange(2)}"

    def step(self):
        actions = {self.insert: 8, self.update: 8, self.delete: 2, self.alter: 4, self.control: 8}
        [action] = self.rng.choices(list(actions), list(actions.values()))
        action(self.rng.choice(self.tables()))

    def finish(self):
        """A last row for every table and partition brings the stream its final description."""
        if self.savepoints is not None:
            self.run("COMMIT")
        for table in self.tables():
            self.insert(table, 20)

    def insert(self, table, count=None):
        first = self.next_id
        self.next_id += count or self.rng.choice([1, 1, 3, 30, 500])
        columns = self.columns(table)
        names = "".join(f", {name}" for name, _ in columns)
        values = "".join(f", {self.value(type_name)}" for _, type_name in columns)
        self.run(
            f"INSERT INTO {table} (id{names}) SELECT id{values} "
            f"FROM generate_series({first}, {self.next_id - 1}) id"
        )

    def update(self, table):
        columns = [each for each in self.columns(table) if self.rng.random() < 0.4]
        assignments = [f"{name} = {self.value(type_name)}" for name, type_name in columns]
        if not assignments or self.rng.random() < 0.2:
            assignments.append("id = -id")
        self.run(f"UPDATE {table} SET {', '.join(assignments)} WHERE {self.some_rows()}")

    def delete(self, table):
        everything = self.rng.random() < 0.2
        self.run(
            f"TRUNCATE {table}" if everything else f"DELETE FROM {table} WHERE {self.some_rows()}"
        )

    def alter(self, table):
        new, type_name = self.name("c"), self.rng.choice(list(VALUES))
        filled, default = self.rng.choice(list(DEFAULTS.items()))
        choices = [
            f"ALTER TABLE {table} ADD {new} {type_name}",
            f"ALTER TABLE {table} ADD {new} {filled} DEFAULT {default}",
            f"ALTER TABLE {table} ADD {new} text DEFAULT md5(random()::text)",
            f"ALTER TABLE {table} RENAME TO {self.name('t')}",
            f"DROP TABLE {table}; " + self.rng.choice(SHAPES).format(t=self.name("t")),
        ]
        if columns := self.columns(table):
            old, _ = self.rng.choice(columns)
            choices += [
                f"ALTER TABLE {table} DROP {old}",
                f"ALTER TABLE {table} RENAME {old} TO {new}",
                f"ALTER TABLE {table} ALTER {old} DROP DEFAULT, "
                f"ALTER {old} TYPE {type_name} USING {VALUES[type_name][0]}",
            ]
        self.run(self.rng.choice(choices))

    def control(self, _table):
        if self.savepoints is None:
            self.run("BEGIN")
            self.savepoints = []
        elif self.rng.random() < 0.3:
            self.end()
        elif self.savepoints and self.rng.random() < 0.5:
            depth = self.rng.randrange(len(self.savepoints))
            savepoint = self.savepoints[depth]
            self.run(self.rng.choice(["", f"ROLLBACK TO {savepoint};"]) + f"RELEASE {savepoint}")
            del self.savepoints[depth:]
        else:
            self.savepoints.append(self.name("s"))
            self.run(f"SAVEPOINT {self.savepoints[-1]}")

    def end(self):
        verdict = self.rng.choice(["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"])
        if self.rng.random() < 0.3:
            self.run(f"PREPARE TRANSACTION '{self.schema}'")
            verdict += f" PREPARED '{self.schema}'"
        self.run(verdict)
        self.savepoints = None
