"""Capture joins small transactions into blocks."""

from capture.harness import numbered_table
from format.stranger.envelope import Kind, frames
from log.writer import segments


def packed_transactions(segment):
    return sum(each.head[0] for each in frames(segment.read_bytes()) if each.kind == Kind.BLOCK)


def test_a_backlog_is_packed_unless_that_is_turned_off(db, capture, new_capture):
    numbered_table(db, "t", 1)
    plain = new_capture(db, "--no-pack")
    for each in capture, plain:
        each.once()
    db.sql("""DO $$ BEGIN FOR i IN 2..3000 LOOP
        INSERT INTO t VALUES (i, 'new'); UPDATE t SET id = id WHERE id = i / 2; COMMIT;
        END LOOP; END $$""")
    for each in capture, plain:
        each.once()
    assert capture.assert_matches("t")[2:] == plain.changes()[2:]
    [packed], [unpacked] = segments(capture.log), segments(plain.log)
    assert packed_transactions(packed) > 2000 and packed_transactions(unpacked) == 0
    assert 3 * packed.stat().st_size < unpacked.stat().st_size


def test_a_live_log_is_packed_behind_its_end_also_through_kills(db, capture):
    numbered_table(db, "t", 1)
    capture.flags += ["--segment-size", "4kB"]
    process = capture.follow()
    for id in range(2, 500):
        db.sql("INSERT INTO t VALUES (%s, 'new')", id)
        if id % 20 == 0:
            capture.catch_up(process)
        if id in (130, 215):
            process.kill()
            capture.slot.wait_until_free()
            process = capture.follow()
    capture.catch_up(process)
    process.until(lambda: packed_transactions(segments(capture.log)[-2]) > 20, "it has packed")
    assert len(capture.assert_matches("t")) == 1 + 499
