"""Random queries over small tables full of NULLs and duplicates, compared after each batch.

VIEW_SEEDS=FIRST:END runs other seeds.
"""

import os
import random

import pytest

from views.grammar import NAMES, TABLES, Grammar

QUERIES, BATCHES = 20, 12


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("VIEW_SEEDS", "0:3").split(":"))))
def test_random_queries(views, seed):
    grammar = Grammar(random.Random(seed))
    views.copy.sync(TABLES, *(grammar.insert(table, 7) for table in NAMES))
    for number in range(QUERIES):
        name, query = f"v{number}", grammar.query(grammar.pick(0, 1, 1, 2))
        views.create(name, query)
        # The source gets a plain view, for the queries that read this one.
        if number % 5 == 0 and views.source.value(f"SELECT count(*) FROM ({query}) t") < 30:
            views.source.sql(f"CREATE VIEW {name} AS {query}")
            grammar.views.append(name)
    views.assert_same_columns()
    views.assert_right()
    for _ in range(BATCHES):
        views.sync(*(grammar.change() for _ in range(grammar.pick(1, 2, 4, 8))))
    views.assert_never_recomputed()
