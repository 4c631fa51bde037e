"""Random queries and changes. Every relation has the columns x int, y int, s text and n numeric.

No query leaves its result to chance: where it picks one of several equal numbers, their scales have
been trimmed, and where it cuts an order, only identical rows tie.
"""

import itertools

TABLES = """CREATE TABLE keyed (id int PRIMARY KEY, x int, y int, s text, n numeric, unread text);
    CREATE TABLE bag (id int, x int, y int, s text, n numeric, unread text);
    ALTER TABLE bag REPLICA IDENTITY FULL;
    CREATE TABLE parts (LIKE keyed INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""
NAMES = ["keyed", "bag", "parts"]
VALUES = {
    "x": ["NULL", "0", "1", "1", "2", "3"],
    "y": ["NULL", "0", "1", "2", "2"],
    "s": ["NULL", "''", "'a'", "'a'", "'b'"],
    "n": ["NULL", "1", "1.00", "2.5", "-0.125", "7", "3.10", "0", "'NaN'", "'Infinity'"],
    "unread": ["NULL", "'u'"],
}


class Grammar:
    def __init__(self, random):
        self.random = random
        self.pick = lambda *options: random.choice(options)
        self.views = []
        self._numbers = itertools.count(1)

    def alias(self):
        return f"t{next(self._numbers)}"

    def change(self):
        table, column = self.pick(*NAMES), self.pick(*VALUES)
        some = self.pick(f"id % 4 = {self.random.randrange(4)}", "x = 1", "y IS NULL", "s = 'a'")
        kind = self.random.random()
        if kind < 0.45:
            return self.insert(table, self.random.randint(1, 3))
        if kind < 0.7:
            return f"UPDATE {table} SET {column} = {self.pick(*VALUES[column])} WHERE {some}"
        if kind < 0.75:
            return f"UPDATE {table} SET id = -id WHERE {some}"
        return f"DELETE FROM {table} WHERE {some}" if kind < 0.96 else f"TRUNCATE {table}"

    def insert(self, table, count):
        ids = [
            self.random.randrange(3) if table == "bag" else next(self._numbers)
            for _ in range(count)
        ]
        rows = (f"({id}, {', '.join(self.pick(*each) for each in VALUES.values())})" for id in ids)
        return f"INSERT INTO {table} VALUES {', '.join(rows)}"

    def relation(self, depth):
        if depth <= 0 or self.random.random() < 0.45:
            return self.pick(*NAMES, *self.views[-2:])
        return f"({self.query(depth - 1)})"

    def query(self, depth):
        forms = [self._select] * 3 + [self._grouped] * 3 + [self._joined] * 2
        forms += [self._set, self._distinct, self._limited, self._windowed, self._with]
        return self.pick(*forms)(depth)

    def _integer(self, tables):
        column = f"{self.pick(*tables)}.{self.pick('x', 'y')}"
        other = f"{self.pick(*tables)}.{self.pick('x', 'y')}"
        return self.pick(
            *[column] * 5, f"{column} + {other}", f"coalesce({column}, 1)", f"{column} % 2"
        )

    def _match(self, left, right):
        a, b = self.pick(*left), self.pick(*right)
        equal = f"{self._integer(left)} = {self._integer(right)}"
        return self.pick(
            *[equal] * 4,
            f"{a}.s = {b}.s",
            f"{a}.n = {b}.{self.pick('n', 'x')}",
            f"{equal} AND {a}.s {self.pick('=', '<>')} {b}.s",
            f"{equal} AND {self.pick(a, b)}.y > 0",
        )

    def _theta(self, left, right):
        operator = self.pick("<", ">=", "<>", "IS NOT DISTINCT FROM")
        plain = f"{self._integer(left)} {operator} {self._integer(right)}"
        return self.pick(*[self._match(left, right)] * 5, plain)

    def _subquery(self, output, depth, outer):
        """`output` gives the select list for the alias."""
        inner = self.alias()
        tests = [self._theta([inner], outer)] if self.random.random() < 0.65 else []
        if self.random.random() < 0.4:
            tests.append(self._condition([inner] + outer * (self.random.random() < 0.3), depth - 1))
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"SELECT {output(inner)} FROM {self.relation(depth - 1)} {inner}{where}"

    def _scalar(self, tables, depth):
        if self.random.random() < 0.2:
            value = self._subquery(lambda t: f"{t}.x AS v", depth, tables)
            return f"({value} ORDER BY v {self.pick('', 'DESC')} LIMIT 1)"
        return f"({self._subquery(lambda t: self._count([t]), depth, tables)})"

    def _condition(self, tables, depth):
        value, table = self._integer(tables), self.pick(*tables)
        operator, negation = self.pick("=", "<>", "<", ">", ">="), self.pick("", "NOT ")
        if depth < 0 or self.random.random() < 0.35:
            return self.pick(
                f"{value} {operator} 1", f"{table}.s <> 'b'", f"{value} IS {negation}NULL"
            )

        def within(output):
            return f"({self._subquery(output, depth, tables)})"

        return self.pick(
            lambda: f"{negation}EXISTS {within(lambda t: '*')}",
            lambda: f"{negation}EXISTS {within(lambda t: '1')}",
            lambda: f"{value} {negation}IN {within(lambda t: self._integer([t]))}",
            lambda: f"{table}.s {negation}IN {within(lambda t: f'{t}.s')}",
            lambda: f"({value}, {table}.s) {negation}IN {within(lambda t: f'{t}.y, {t}.s')}",
            lambda: f"{value} {negation}IN {within(lambda t: self._count([t]))}",
            lambda: f"{value} {operator} {self.pick('ANY', 'ALL')} {within(lambda t: f'{t}.x')}",
            lambda: f"{value} {operator} {self._scalar(tables, depth)}",
            lambda: f"{table}.n {operator} {within(lambda t: f'avg({t}.n)')}",
            lambda: f"({self._condition(tables, depth)} OR {self._condition(tables, -1)})",
            lambda: f"({self._condition(tables, depth)}) IS NULL",
        )()

    def _where(self, tables, depth):
        tests = [self._condition(tables, depth) for _ in range(self.pick(0, 0, 1, 1, 2))]
        return f" WHERE {' AND '.join(tests)}" if tests else ""

    def _outputs(self, tables, depth):
        y = self._scalar(tables, depth) if self.random.random() < 0.2 else self._integer(tables)
        s, n = self.pick(*tables), self.pick(*tables)
        return f"{self._integer(tables)} AS x, {y} AS y, {s}.s, {n}.n"

    def _from(self, depth, count):
        tables = [self.alias()]
        text = f"{self.relation(depth)} {tables[0]}"
        for _ in range(count - 1):
            new, kind = self.alias(), self.pick("", "", "LEFT", "LEFT", "RIGHT", "FULL")
            on = (self._match if kind == "FULL" else self._theta)(tables, [new])
            if kind != "FULL" and self.random.random() < 0.1:
                on += f" AND {self._condition([*tables, new], 0)}"
            text += f" {kind} JOIN {self.relation(depth - 1)} {new} ON {on}"
            tables.append(new)
        return tables, text

    def _select(self, depth, count=1):
        tables, text = self._from(depth, count)
        return f"SELECT {self._outputs(tables, depth)} FROM {text}{self._where(tables, depth)}"

    def _joined(self, depth):
        if self.random.random() < 0.2:
            a, b, kind = self.alias(), self.alias(), self.pick("", "LEFT", "RIGHT", "FULL")
            sides = (
                f"{self.relation(depth)} {a} {kind} JOIN {self.relation(depth)} {b} USING (x, s)"
            )
            return f"SELECT x, {a}.y, s, {b}.n FROM {sides}"
        return self._select(depth, self.pick(2, 2, 3))

    def _call(self, name, argument, tables):
        distinct = "DISTINCT " * (argument != "*" and self.random.random() < 0.25)
        if argument.endswith(".n") and (distinct or name in ("min", "max")):
            argument = f"trim_scale({argument})"
        only = f" FILTER (WHERE {self._condition(tables, -1)})" * (self.random.random() < 0.25)
        return f"{name}({distinct}{argument}){only}"

    def _count(self, tables):
        name = self.pick("count", "count", "sum", "min", "max")
        argument = "*" if name == "count" and self.random.random() < 0.5 else self._integer(tables)
        return f"({self._call(name, argument, tables)})::int"

    def _grouped(self, depth):
        tables, text = self._from(depth, self.pick(1, 1, 2))
        keys = self.pick([], ["x"], ["x"], ["s"], ["x", "s"])
        table = self.pick(*tables)
        x = self._integer(tables) if "x" in keys else self._count(tables)
        s = (
            f"{table}.s"
            if "s" in keys
            else self._call(self.pick("min", "max"), f"{table}.s", tables)
        )
        name = self.pick("sum", "sum", "avg", "avg", "min", "max")
        n = self._call(name, f"{table}.{self.pick('n', 'n', 'y')}", tables)
        query = f"SELECT {x} AS x, {self._count(tables)} AS y, {s} AS s, ({n})::numeric AS n"
        query += f" FROM {text}{self._where(tables, depth - 1)}"
        query += f" GROUP BY {', '.join('1' if key == 'x' else '3' for key in keys)}" * bool(keys)
        if self.random.random() < 0.3:
            bound = self.pick("1", f"(SELECT count(*) / 4 FROM {self.relation(0)})")
            query += f" HAVING {self._count(tables)} {self.pick('>', '<=')} {bound}"
        return query

    def _trimmed(self, depth, head="SELECT"):
        table = self.alias()
        n = self.pick("trim_scale(n)", "1::numeric")
        return f"{head} x, y, s, {n} AS n FROM {self.relation(depth)} {table}"

    def _set(self, depth):
        word = self.pick("UNION", "INTERSECT", "EXCEPT") + self.pick("", " ALL")
        return f"{self._trimmed(depth)} {word} {self._trimmed(depth)}"

    def _distinct(self, depth):
        if self.random.random() < 0.3:
            return self._trimmed(depth, "SELECT DISTINCT ON (x)") + " ORDER BY 1, 2 DESC, 3, 4"
        return self._trimmed(depth, "SELECT DISTINCT")

    def _limited(self, depth):
        order = ", ".join(
            f"{place} {self.pick('', 'DESC', 'NULLS FIRST')}"
            for place in self.random.sample("1234", 4)
        )
        limit = f"LIMIT {self.pick(1, 3, 5)} OFFSET {self.pick(0, 0, 2)}"
        return f"{self._trimmed(depth)} ORDER BY {order} {limit}"

    def _windowed(self, depth):
        def over():
            keys = self.pick("x", "s", "x, s", "y % 2")
            return f"OVER (PARTITION BY {keys} {self.pick('', 'ORDER BY y')})"

        rank = self.pick("rank()", "count(y)", "max(y)", "dense_rank()")
        outputs = f"x, ({rank} {over()})::int AS y, s, sum(n) {over()} AS n"
        return f"SELECT {outputs} FROM {self.relation(depth)} {self.alias()}"

    def _with(self, depth):
        name, body = f"cte_{self.alias()}", self.query(depth - 1)
        self.views += [name, name]
        query = self._joined(0)
        del self.views[-2:]
        return f"WITH {name} AS ({body}) {query}"
