"""Under a replication origin that gives no usable time, a commit has this server's."""

from datetime import datetime

import pytest

from plugin.reading import read, stream_early


@pytest.mark.parametrize("claimed", [None, "1970-01-01", "2100-01-01"])
@pytest.mark.parametrize("two_phase", [False, True])
def test_time_under_an_origin(db, claimed, two_phase):
    db.sql("CREATE TABLE t (id int); SELECT pg_replication_origin_create(%s)", db.name)
    stream_early(db)
    slot = db.create_slot(two_phase=two_phase)
    writer = db.connect().cursor()
    writer.execute("SELECT pg_replication_origin_session_setup(%s)", [db.name])
    setup = f"SELECT pg_replication_origin_xact_setup('0/1', '{claimed}');" if claimed else ""
    windows = []
    for id, (rows, prepared) in enumerate([(1, False), (1, False), (2000, False), (1, True)]):
        writer.execute(f"BEGIN; {setup} INSERT INTO t SELECT {id} FROM generate_series(1, {rows})")
        if prepared:
            writer.execute("PREPARE TRANSACTION 'g'")
        before = db.value("SELECT clock_timestamp()")
        writer.execute("COMMIT PREPARED 'g'" if prepared else "COMMIT")
        windows.append((before, db.value("SELECT clock_timestamp()")))
    writer.execute("SELECT pg_replication_origin_session_reset()")

    for options in [], ["streaming=on"]:
        changes = read(slot, *options)
        assert len(changes) == 2003
        for change in changes:
            before, after = windows[int(change["after"]["id"])]
            assert before <= datetime.fromisoformat(change["time"]) <= after
    db.sql("SELECT pg_replication_origin_drop(%s)", db.name)


def test_a_given_time_counts_for_one_transaction(db):
    db.sql("CREATE TABLE t (id int); SELECT pg_replication_origin_create(%s)", db.name)
    slot = db.create_slot()
    began = db.value("SELECT clock_timestamp()")
    db.psql(f"""
        SELECT pg_replication_origin_session_setup('{db.name}');
        BEGIN; SELECT pg_replication_origin_xact_setup('0/1', '2021-07-01 10:00+00');
        INSERT INTO t VALUES (1); COMMIT;
        INSERT INTO t VALUES (2); INSERT INTO t VALUES (3);
        SELECT pg_replication_origin_session_reset();
        SELECT pg_replication_origin_drop('{db.name}');
    """)
    given, second, third = (datetime.fromisoformat(each["time"]) for each in read(slot))
    assert given == datetime.fromisoformat("2021-07-01T10:00Z")
    assert began < second < third
