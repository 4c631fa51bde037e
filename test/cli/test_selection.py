"""Choosing changes by table, column, position and time."""

import pytest

from support.programs import CHANGELOG, changelog, read_changes, run

# A POSIX rule needs no time zone files. The clocks change on 28 March and 31 October 2021.
BERLIN = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def test_tables_and_columns(shop):
    def tables(*flags):
        return {change["table"] for change in read_changes(shop, *flags)}

    assert tables("--tables", "Orders") == {"orders"}
    assert tables("-t", "orders", "-t", "public.users") == {"orders", "users"}
    assert tables("--exclude-tables=orders") == {"users"}
    hidden = ["--exclude-columns=users(password)", "--exclude-columns=users(name)"]
    assert read_changes(shop, "-t", "users", *hidden)[0]["after"] == {"id": "1"}
    watched = read_changes(shop, "--watch-columns=orders(total)")
    assert [c["changed"] for c in watched if c["op"] == "update"] == [["total"]]


def test_library_warnings_go_to_standard_error(shop):
    done = changelog("cat", shop, "--watch-columns=orders(totl)")
    assert done.stderr.startswith("changelog: warning: ") and "totl" in done.stderr
    assert done.stdout == changelog("cat", shop).stdout


def test_a_bound_splits_the_stream_in_two(shop):
    changes = read_changes(shop)
    for index, change in enumerate(changes):
        whole = 1 + max(i for i, other in enumerate(changes) if other["lsn"] == change["lsn"])
        exact = f"{change['lsn']}:{change['seq']}"
        for bound, cut in [
            (exact, index + 1),
            (change["lsn"].lower(), whole),
            (change["time"], whole),
        ]:
            assert read_changes(shop, "--until", bound) == changes[:cut]
            assert read_changes(shop, "--since", bound) == changes[cut:]


def test_spellings_of_a_time(record):
    """Origins set the commit times: a microsecond before, at and after 10:00 UTC."""
    times = ["09:59:59.999999", "10:00:00", "10:00:00.000001", "08:00:00"]
    commits = "".join(
        f"""BEGIN; SELECT pg_replication_origin_xact_setup('0/{n + 1}', '2021-07-01 {time}+00');
            INSERT INTO t VALUES ({n}); COMMIT;"""
        for n, time in enumerate(times)
    )
    file = record(f"""
        CREATE TABLE t (id int);
        SELECT pg_replication_origin_create('cli_times');
        SELECT pg_replication_origin_session_setup('cli_times');
        {commits}
        SELECT pg_replication_origin_session_reset();
        SELECT pg_replication_origin_drop('cli_times');""")
    for spelling in [
        *("2021-07-01T10:00:00Z", "2021-07-01 10:00 utc", "2021-07-01 10:00:00.000000+00"),
        *("2021-07-01 15:30+05:30", "2021-07-01t03:00:00 -0700", "2021/7/1 12:00"),
        " 2021-07-01 12:00:00 ",
    ]:
        # The last commit has an earlier time, but leaving it out would make a hole.
        printed = run(CHANGELOG, "cat", file, "--since", spelling, env=BERLIN).stdout
        assert [line[-1] for line in printed.splitlines() if "insert" in line] == ["2", "3"], (
            spelling
        )


@pytest.mark.parametrize(
    "past", ["yesterday", "yesterday 9:30", "2 hours ago", "1h30m", "-1.5d", "2021-07-01", "0/0"]
)
def test_points_before_the_stream(shop, past):
    assert len(read_changes(shop, "--since", past, "--until=now")) == 6
    assert read_changes(shop, "--until", past) == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("03/04/2026", "ambiguous"),
        ("3.4.26", "ambiguous"),
        ("12/25", "a date or a position"),
        ("1700000000", "not recognized"),
        ("15", "needs a unit"),
        ("2M", "minutes or months"),
        ("1 month ago", "vary in length"),
        ("999999999 weeks", "too long"),
        ("2026-02-30", "no such date"),
        ("2026-03-01 25:00", "no such date"),
        ("2026-03-01 10:00 CST", "offset"),
        ("10:00 pm", "24-hour"),
        ("2021-10-31 02:30", "twice"),
        ("2021-03-28 02:30", "skip"),
        ("0/123456789", "eight hexadecimal"),
        ("0/1A:x", "LSN:SEQ"),
        ("", "not recognized"),
    ],
)
def test_unclear_points_are_refused(shop, text, reason):
    done = run(CHANGELOG, "cat", shop, "--since", text, env=BERLIN, status=2)
    error, hint = done.stderr.splitlines()
    assert f'"{text}" for --since' in error and reason in error
    assert hint.startswith("changelog: hint: ")
