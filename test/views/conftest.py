import pytest

pytest.register_assert_rewrite("views.harness")

from apply.conftest import capture, copy, new_capture, owner, probe, target  # noqa: E402, F401
from views.harness import Views  # noqa: E402


@pytest.fixture
def views(copy):  # noqa: F811
    return Views(copy)


@pytest.fixture
def shop(views):
    views.copy.sync(
        """CREATE TABLE customers (id int PRIMARY KEY, name text, phone text);
        CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(8,2), note text);
        INSERT INTO customers VALUES (1, 'Ann', '1'), (2, 'Bo', '2'), (3, 'Cy', '3');
        INSERT INTO orders SELECT g, 1 + g % 2, g * 1.5 FROM generate_series(1, 40) AS g"""
    )
    return views
