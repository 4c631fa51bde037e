"""The configuration and the command line."""

import math

import pytest
from pg_changelog.lake.config import load
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.names import Name

from lake.harness import COMMAND, HISTORY
from support.programs import run

TOP = 'log = "./log"\nstorage = "lake"\n'
ORDERS = Name("public", "orders")


@pytest.fixture
def read(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "lake.toml").write_bytes(text.encode(encoding))
        return load(tmp_path / "lake.toml")

    return write_and_load


def test_defaults_and_paths_beside_the_file(read, tmp_path):
    config = read(TOP + HISTORY)
    history = config.change_history.of(ORDERS)
    assert (config.log, config.storage) == (tmp_path / "log", str(tmp_path / "lake"))
    assert history.folder(ORDERS) == "main/cdc/orders_changes"
    assert (history.retention_days, history.batch_interval) == (90, 60)
    assert history.capture_before_image
    assert read(TOP + HISTORY.replace("enabled = true", "")).history(ORDERS) is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_as_editors_save_them(read, encoding, newline):
    assert read((TOP + HISTORY).replace("\n", newline), encoding) == read(TOP + HISTORY)


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        ("batch_interval", '"60s"', 60),
        ("batch_interval", '"1 minute"', 60),
        ("batch_interval", '" 1H 30 Min "', 5400),
        ("batch_interval", '"0.5 seconds"', 0.5),
        ("retention_days", '"30 days"', 30),
        ("batch_interval", '"6m"', 360),
        ("retention_days", '"180d"', 180),
        ("retention_days", '"360min"', 0.25),
        ("retention_days", '"forever"', math.inf),
        ("capture_before_image", '"False"', False),
    ],
)
def test_values_as_people_write_them(read, key, written, meant):
    assert getattr(read(f"{TOP}{HISTORY}{key} = {written}").history(ORDERS), key) == meant


def test_tables_by_pattern_and_one_by_one(read):
    config = read(
        f"""{TOP}{HISTORY}tables = 'Sales.*, "a,B"'\nexclude_tables = ["sales.secret"]
        [table.public.orders.change_history]\nenabled = true\nretention_days = 7
        [table.public.other.change_history]\nretention_days = 7"""
    )
    names = ["sales.x", "sales.secret", "Sales.x", "any.a,B", "public.orders", "public.other"]
    chosen = [name for name in names if config.history(Name(*name.split(".")))]
    assert chosen == ["sales.x", "any.a,B", "public.orders"]
    assert config.history(ORDERS).retention_days == 7


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"{TOP}{HISTORY}retension_days = 1", 'did you mean "retention_days"'),
        (f"{TOP}[change_histroy]", 'did you mean "change_history"'),
        (f'{TOP}{HISTORY}storage = "x"', "at the top of the file"),
        (f"{TOP}{HISTORY}[table.public.t]\nretention_days = 1", "belongs in [change_history]"),
        (f"{TOP}{HISTORY}[table.t.change_history]\nenabled = true", "a schema and a table"),
        (f"{TOP}{HISTORY}batch_interval = 60", "with its unit"),
        (f'{TOP}{HISTORY}batch_interval = "1 month"', "with its unit"),
        (f'{TOP}{HISTORY}batch_interval = "1M"', "with its unit"),
        (f"{TOP}{HISTORY}retention_days = 0", "above 0"),
        (f'{TOP}{HISTORY}retention_days = "6m"', "number of days"),
        (f"{TOP}{HISTORY}retention_days = true", "above 0"),
        (f'{TOP}{HISTORY}target_table = "{{table}}"', "{source_table}"),
        (f'{TOP}{HISTORY}tables = ["a.b.c"]', "SCHEMA.TABLE"),
        (f"{TOP}[change_history]\nenabled = true", '"target_catalog" is missing'),
        (f"{TOP}[files]\nenabled = true", '"path" is missing'),
        (f"{TOP}[unity_catalog]", '"url" is missing'),
        (f"{TOP}enabled = True", "line 3"),
        (f"{TOP}subscriber\u00a0= 'x'", "line 3 has the invisible character U+00A0"),
        ('log = "x"', '"storage" is missing'),
        ('log = "x"\nstorage = "ftp://bucket"', "s3://, gs://"),
        ('log = "x"\nstorage = "a%20b"', "%"),
    ],
)
def test_mistakes_are_named(read, text, said):
    with pytest.raises(LakeError) as raised:
        read(text)
    assert "lake.toml" in raised.value.message
    assert said in f"{raised.value.message} {raised.value.hint}"


def test_exit_statuses(tmp_path):
    config = tmp_path / "lake.toml"
    assert run(COMMAND, "--version").stdout.startswith("changelog-lake")
    assert "hint:" in run(COMMAND, "sync", status=2).stderr
    assert "error: cannot read" in run(COMMAND, "sync", config, status=1).stderr
    config.write_text(TOP + '"\\u001b[2J" = 1')
    assert "\\x1b[2J" in run(COMMAND, "sync", config, status=1).stderr
    config.write_text(TOP + HISTORY)
    assert str(tmp_path / "log") in run(COMMAND, "sync", config, status=1).stderr
    assert not (tmp_path / "lake").exists()


@pytest.mark.parametrize("written", ["6M", "6 M", "1h 6M", "6M30s"])
def test_an_ambiguous_unit_is_a_usage_error(lake, written):
    said = [
        lake.run("as-of", "t", "--at", f"{written} ago", status=2).stderr,
        lake.run("verify", "--wait", written, status=2).stderr,
    ]
    for key in ("batch_interval", "retention_days", "[table.a.b.files]\nbatch_interval"):
        lake.configure(f'{HISTORY}{key} = "{written}"')
        said.append(lake.run("sync", "--once", status=2).stderr)
    assert all("6min or 180d" in each for each in said), said
