"""What the scripts in test/cases promise beyond agreeing with test_decoding.

Each check gets the decoded changes and the unread slot.
"""

from format.stranger.transactions import transactions
from plugin.library import Reader
from plugin.reading import column, decode, ids, outline, read, receive

PROMISES = {}


def promise(check):
    """Files a check under the script that it is named after."""
    PROMISES[check.__name__.removeprefix("case_").replace("_", "-")] = check
    return check


def _of(changes, *ops):
    return [change for change in changes if change["op"] in ops]


def _changed(changes):
    return [change["changed"] for change in _of(changes, "update")]


def _table_ids(slot):
    return [change.table_id for change in Reader(receive(slot)).changes()]


def _assert_old_rows_unknown(changes, count):
    modified = _of(changes, "update", "delete")
    assert [(change["exact"], "before" in change) for change in modified] == [
        (False, False)
    ] * count


@promise
def case_1600_columns(changes, slot):
    assert len(changes[0]["after"]) == len(changes[2]["before"]) == 1600
    assert _changed(changes) == [["c8", "c9", "c64", "c65", "c1600"]]


@promise
def case_copy_shared_position(changes, slot):
    assert [change["seq"] for change in changes] == [0, 1, 2, 3, 4]


@promise
def case_ddl_inside_transaction(changes, slot):
    assert [change["after"] for change in _of(changes, "insert")] == [
        {"id": "1", "a": "10"},
        {"id": "2", "a": "20", "b": "b"},
        {"id": "3", "a": "thirty", "b": "b"},
        {"id": "4", "a": "forty", "b": "b"},
        {"id": "5", "b": "b"},
    ]
    assert outline(changes)[2:5] == ["truncate t rewrite", "snapshot t 1", "snapshot t 2"]


@promise
def case_deferrable_primary_key(changes, slot):
    _assert_old_rows_unknown([change for change in changes if change["table"] == "t"], 3)
    assert [(change["exact"], change["before"]) for change in changes[-2:]] == [
        (True, {"id": "1", "v": "a"}),
        (True, {"id": "2", "v": "b"}),
    ]
    assert not any(change["key"] for change in changes)


@promise
def case_domains(changes, slot):
    [transaction] = transactions(receive(slot))
    columns = {each[1]: each for each in transaction.changes[0].table["columns"]}
    assert [each[2] for each in columns.values()] == [3, 9, 7, 1, 0, 0]
    assert [columns["id"][5][1], columns["id"][6][1]] == ["public.smallpos", "integer"]
    assert columns["p"][6][1] == "numeric(8,2)"
    assert columns["a"][7][1] == columns["i"][7][1] == "integer"


@promise
def case_dropped_columns(changes, slot):
    assert changes[1]["key"] == ["id"]
    assert changes[-1]["before"] == {"id": "1", "c": "c2", "b": None}
    differences = [
        each for change in Reader(receive(slot)).changes() for each in change.differences
    ]
    assert ("dropped", "b", None, None) in differences
    assert ("added", None, "b", None) in differences


@promise
def case_encoding_latin1(changes, slot):
    assert slot.database.value("SHOW server_encoding") == "LATIN1"
    assert changes[0]["table"] == "café"
    assert changes[0]["after"] == {"id": "1", "réf": "été", "a": "{é}", "j": '"é"', "v": "é"}


@promise
def case_encoding_sql_ascii(changes, slot):
    assert column(changes, "s") == ["plain", {"base64": "Yf/+"}, "after"]


@promise
def case_enum_add_rename(changes, slot):
    assert column(changes, "e") == ["low", "mid", "tiny", "other"]


@promise
def case_fast_default_full(changes, slot):
    assert [(each["before"]["qty"], each["before"]["tag"]) for each in changes[3:]] == [
        ("7", "old")
    ] * 3
    assert _changed(changes) == [["v"], ["qty"]]


@promise
def case_generated_columns(changes, slot):
    assert column(changes[:2], "dbl") == ["10", "12"]
    assert [change["before"] for change in changes[-2:]] == [{"k": "101"}, {"k": "102"}]


@promise
def case_identity_nothing(changes, slot):
    _assert_old_rows_unknown(changes, 3)
    assert _changed(changes) == [["id", "v"]] * 2


@promise
def case_logical_messages(changes, slot):
    assert outline(changes) == [
        *("insert t 1", "message bin", "insert t 2"),
        *("message kept", "message", "insert t 3"),
    ]
    assert changes[1]["content"] == {"base64": "YQD/CmI="}
    assert changes[4]["content"] == ""


@promise
def case_many_rows_extremes(changes, slot):
    assert all(change["exact"] for change in _of(changes, "update", "delete"))


@promise
def case_many_tables(changes, slot):
    assert ids(changes) == list(range(1, 3001))


@promise
def case_materialized_view(changes, slot):
    assert outline(changes) == ["insert t 1", "insert t 2", "update t 1"]


@promise
def case_no_key(changes, slot):
    _assert_old_rows_unknown(changes[:3], 2)
    assert (changes[-1]["exact"], changes[-1]["before"]) == (True, {"a": "1", "b": None})


@promise
def case_odd_names(changes, slot):
    selections = {'"a.b".c': 1, 'a."b.c"': 2, 'public."*"': 3, '"it\'s, ""q"" \\ x"': 4}
    for pattern, row in selections.items():
        # Some versions of pg_recvlogical cannot pass an option that holds an apostrophe.
        assert ids(decode(b"".join(slot.peek(f"tables={pattern}")))) == [row]


@promise
def case_origins(changes, slot):
    assert ["origin" in change for change in changes] == [False, True, False]
    marked = changes[1]
    assert (marked["origin"], marked["origin_lsn"]) == ("case_upstream", "0/ABCDEF")
    assert marked["time"] == "2001-02-03T04:05:06.000000Z"
    assert ids(read(slot, "origin=none")) == [1, 3]


@promise
def case_partition_attach_detach(changes, slot):
    assert outline(changes) == [
        *("insert c 1", "insert p/c 2", "insert p/other 12"),
        *("truncate p/other", "insert c 3"),
    ]


@promise
def case_partition_column_order(changes, slot):
    assert {change["table"] for change in changes} == {"p"}
    assert {tuple(change["after"]) for change in changes[:4]} == {("id", "label", "qty")}


@promise
def case_partition_row_move(changes, slot):
    assert outline(changes) == ["insert p/p1 1", "delete p/p1 1", "insert p/p2 11"]
    assert (changes[1]["exact"], changes[1]["before"]) == (False, {"id": "1"})


@promise
def case_primary_key_update(changes, slot):
    assert all(change["key"] == ["b", "a"] for change in changes)
    assert [change["before"] for change in changes[1:]] == [
        {"a": "1", "b": b} for b in ("10", "10", "11", "11")
    ]
    assert _changed(changes) == [["v", "extra"], ["v", "b", "extra"], ["v", "extra"]]


@promise
def case_rewrite_alter_type(changes, slot):
    reload = ["truncate t rewrite", "snapshot t 1"]
    assert outline(changes) == ["insert t 1", *reload, *reload, "insert t 2"]
    assert changes[4]["after"] == {"id": "1", "n": "500", "r": "1"}


@promise
def case_rewrite_vacuum_cluster(changes, slot):
    assert outline(changes) == ["insert t 1", "insert t 2", "insert t 3"]
    assert len(set(_table_ids(slot))) == 1


@promise
def case_setting_datestyle_timezone(changes, slot):
    assert column(changes, "a") == ['{"2021-04-03 10:00:00+00"}']
    assert column(changes, "c") == ["(2021-04-03)"]


@promise
def case_streamed_savepoint_rollback(changes, slot):
    assert ids(changes) == [*range(1, 2001), 2, 9001, 9002, 9003, 3]


@promise
def case_table_swap(changes, slot):
    assert outline(changes) == ["insert live 1", "insert staging 2", "insert live 3"]
    first, staging, last = _table_ids(slot)
    assert first != staging == last


@promise
def case_toast_unchanged_default(changes, slot):
    assert [change["after"].get("body", "unchanged") for change in changes[1:3]] == [
        "unchanged",
        None,
    ]
    assert _changed(changes) == [["n"], ["n", "body"], ["n", "body"]]


@promise
def case_toast_unchanged_full(changes, slot):
    assert _changed(changes) == [["n"], [], ["body"]]
    assert changes[1]["after"] == changes[0]["after"] | {"n": "1"}


@promise
def case_toast_with_key_change(changes, slot):
    assert (changes[1]["before"], changes[1]["after"]) == ({"id": "1"}, {"id": "2"})


@promise
def case_truncate_cascade(changes, slot):
    truncates = _of(changes, "truncate")
    assert [(each["cascade"], each["restart_identity"]) for each in truncates] == [(True, True)] * 2


@promise
def case_two_phase_commit(changes, slot):
    assert ids(changes) == [2, 1]


@promise
def case_unlogged_and_empty(changes, slot):
    assert outline(changes) == ["truncate u rewrite", "snapshot u 1", "insert u 2"]


@promise
def case_zero_columns(changes, slot):
    assert outline(changes) == ["insert z"] * 3 + ["delete z"] * 3 + ["insert y"] * 2
