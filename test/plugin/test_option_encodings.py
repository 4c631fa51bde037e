"""Names in options mean the same in every encoding, however the client sends them."""

import pytest

from plugin.reading import decode, read

# In each but the last two, the stored bytes are valid UTF-8 too, and then spell something else.
NAMES = [
    ("EUC_CN", "目录"),
    ("EUC_CN", "茅"),
    ("EUC_KR", "창"),
    ("EUC_JP", "辿"),
    ("WIN1251", "Рё"),
    ("LATIN1", "Ã©"),
    ("LATIN1", "é"),
    ("EUC_CN", "用户"),
]


def readers(db, slot):
    """With the server converting, with options in its own encoding, and with raw UTF-8."""
    own = db.connect(client_encoding=db.value("SHOW server_encoding")).cursor()

    def in_own_encoding(option):
        query = "SELECT data FROM pg_logical_slot_peek_binary_changes(%s, NULL, NULL, %s, %s)"
        own.execute(query, (slot.name, *option.split("=")))
        return decode(b"".join(bytes(data) for (data,) in own))

    yield lambda option: decode(b"".join(slot.peek(option)))
    yield in_own_encoding
    # The server itself refuses bytes that are not valid in a multibyte encoding.
    if not db.value("SHOW server_encoding").startswith("EUC"):
        yield lambda option: read(slot, option)


@pytest.mark.parametrize(("encoding", "name"), NAMES)
def test_lists(create_database, encoding, name):
    db = create_database(encoding)
    db.sql(f"""
        CREATE TABLE "{name}" (id int); CREATE TABLE t (id int, "{name}" int);
        CREATE PUBLICATION "{name}" FOR TABLE t
    """)
    slot = db.create_slot()
    db.sql(f'INSERT INTO "{name}" VALUES (1); INSERT INTO t VALUES (2, 3)')
    for changes in readers(db, slot):
        assert [each["table"] for each in changes(f'exclude-tables="{name}"')] == ["t"]
        assert [each["table"] for each in changes(f'exclude-tables=*"{name}"*')] == ["t"]
        assert [each["table"] for each in changes(f'tables="{name}"')] == [name]
        assert [each["table"] for each in changes(f'publications="{name}"')] == ["t"]
        assert changes(f'exclude-columns=t("{name}")')[1]["after"] == {"id": "2"}


def test_converted_text_has_one_reading(create_database):
    db = create_database("LATIN1")
    slot = db.create_slot()
    db.sql('CREATE TABLE "é" AS SELECT 1; CREATE TABLE "Ã©" AS SELECT 2')
    assert [each["table"] for each in decode(b"".join(slot.peek('tables="Ã©"')))] == ["Ã©"]


@pytest.mark.parametrize("name", ["x" * 70, "é" * 40, "a" + "目" * 30])
def test_a_name_that_the_server_has_cut_short(db, name):
    slot = db.create_slot()
    db.sql(f'CREATE TABLE "{name}" AS SELECT 1; CREATE TABLE "{name[:20]}" AS SELECT 2')
    assert [each["table"] for each in read(slot, f'exclude-tables="{name}"')] == [name[:20]]
