import os
import pty
import subprocess

from support.programs import CHANGELOG, PATIENCE, changelog, read_changes, run


def exists(db, slot):
    return bool(db.sql("SELECT 1 FROM pg_replication_slots WHERE slot_name = %s", slot))


def test_shows_the_loss_and_waits_for_the_flag(site, db):
    db.psql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE ignored (id int);")
    site.capture("-otables=t")
    changelog("cat", site.log, "--subscriber=billing")
    db.psql("INSERT INTO t VALUES (1), (2); DELETE FROM t; INSERT INTO ignored VALUES (1);")

    refused = run(CHANGELOG, "drop", "-l", site.log, stdin=site.slot.encode(), env=db.env, status=1)
    assert "4 changes that nothing has read yet\n    public.t: 4 changes\n" in refused.stdout
    assert "subscriber billing will get nothing new" in refused.stdout
    assert "--yes" in refused.stderr

    site.capture()
    assert "  0 changes that" in site.run("drop", "--yes").stdout
    assert not exists(db, site.slot)
    assert len(read_changes(site.log)) == 5
    assert "does not exist" in site.run("drop", "--yes", status=1).stderr


def test_asks_on_a_terminal(db):
    slot = db.create_slot().name
    for typed, dropped in [("yes\n", False), ("\x04", False), (f"{slot}\n", True)]:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed.encode())
        done = subprocess.run(
            [CHANGELOG, "drop", "--slot", slot],
            stdin=terminal,
            env=db.env,
            capture_output=True,
            timeout=PATIENCE,
        )
        os.close(keyboard)
        os.close(terminal)
        assert b"Type the slot's name" in done.stderr
        assert (done.returncode, exists(db, slot)) == (not dropped, not dropped)


def test_leaves_alone_what_is_in_use_or_not_its_own(site, db, create_database):
    def refusal(*args, env=db.env):
        return run(CHANGELOG, "drop", "--yes", *args, env=env, status=1).stderr

    site.capture()
    foreign = db.create_slot("pgoutput").name
    elsewhere = create_database().env
    with site.capturing():
        assert "Stop capture" in refusal("--log", site.log)
    assert "not a pg_changelog slot" in refusal("--slot", foreign)
    assert "not a pg_changelog slot" in refusal("--slot", site.slot, env=elsewhere)
    assert "is from database" in refusal("--log", site.log, env=elsewhere)
    assert "is fed by slot" in refusal("--log", site.log, "--slot", foreign)
    assert "does not exist" in refusal("--slot", f"{site.slot}' OR '1' = '1")
    assert exists(db, site.slot)
    assert exists(db, foreign)
