"""Runs the examples in the manual, page by page, in a small shop.

Left out are the lines that install or start other things, such as apt, make, systemctl and
spark-submit. test/integration covers what those do, and the README.
"""

import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager

import pytest
from pg_changelog.lake import config

from lake.harness import HISTORY
from support.programs import BUILD, ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHOP = ROOT / "scripts" / "shop"
BASE_CONFIG = 'log = "./log"\nstorage = "./lake"\n'

# A test has to end, and has no terminal, no /var/lib, no other host and no past.
ADJUSTMENTS = [
    (r"/var/lib/changelog/shop", "./log"),
    (
        r"^(changelog capture|changelog apply|changelog-lake sync)(.*?)( --once| &)?$",
        r"\1\2 --once",
    ),
    (r" --follow| --require-active.*", ""),
    (r" --start", " --start --no-loop --endpos $(psql -XAtc 'SELECT pg_current_wal_lsn()')"),
    (r"^changelog drop", "changelog drop --yes"),
    # Its status is 1 while it has statements to print.
    (r"^changelog doctor .*pgoutput$", r"{ \g<0> || true; } | grep 'CREATE PUBLICATION'"),
    (r"--at '.*'", "--at latest"),
    (r"host=db ", ""),
    (r"^curl", "curl --silent --fail"),
    (r"=POSITION'", "='$(changelog cat log -F jsonl | tail -1 | grep -oE '0/[0-9A-F]+' | head -1)"),
    (r"id=7", "id=1"),
    (r"-U changelog", ""),
]
COMMAND = re.compile(
    r"^(?:    (?:\$ )?|\$ )((?:changelog(?:-lake|-views)?|pg_recvlogical|psql -d|curl) .*)",
    re.M,
)
STATEMENT = re.compile(r"^    (SELECT .*;)$", re.M)

C_PROGRAM = """
#include <changelog.h>
#include <stdio.h>
#include <stdlib.h>
#define apply(reader, txn) exit(0)
int main(void) {{
    changelog_reader *reader = changelog_reader_new();
    changelog_subscriber *subscriber;
    const changelog_transaction *txn;
    changelog_error error;
    {{ {} }}
    return 0;
}}
"""


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def has_examples(page):
    text = page.read_text()
    return COMMAND.search(text) or any(blocks(text, each) for each in ("sql", "python", "c"))


class Shop:
    """The database `shop`, with the slot `demo`, changes.bin, a log and a lake."""

    def __init__(self, server, folder, text):
        self.folder, self.port = folder, None
        self.db = server.database("shop")
        self.env = self.db.env | {
            "PATH": f"{BUILD}:{BUILD}/venv/bin:{server.bin}:{server.env['PATH']}"
        }
        self.db.psql(SHOP / "tables.sql")
        self.db.sql("CREATE EXTENSION pg_changelog; CREATE SCHEMA sales")
        self.db.sql("CREATE TABLE sales.refunds (id int PRIMARY KEY)")
        server.admin.sql("CREATE DATABASE copy")
        server.database("copy").psql(SHOP / "tables.sql")
        [slot, *_] = [*re.findall(r"capture .*--slot ([a-z_]+)", text), "shop"]
        self.db.create_slot(name="demo")
        capture = f"changelog capture --slot {slot} --log log --once"
        self.shell(capture)
        self.db.psql(SHOP / "morning.sql")
        self.shell(capture)
        self.shell(self.adjusted("pg_recvlogical -d shop -S demo --start -f changes.bin"))
        if re.search(r"--create-slot|pg_create_logical", text):
            self.db.sql("SELECT pg_drop_replication_slot('demo')")
        (folder / "lake.toml").write_text(BASE_CONFIG + HISTORY)
        if "changelog-lake" in text:
            self.shell("changelog-lake sync lake.toml --once")

    @contextmanager
    def serving(self, command):
        words = shlex.split(command.removesuffix("&").replace(":8080", ":0"))
        with subprocess.Popen(words, cwd=self.folder, env=self.env, stderr=subprocess.PIPE) as own:
            self.port = own.stderr.readline().decode().strip().rpartition(":")[2]
            try:
                yield
            finally:
                own.terminate()

    def adjusted(self, command):
        command = command.replace(":8080", f":{self.port}")
        for pattern, replacement in ADJUSTMENTS:
            command = re.sub(pattern, replacement, command)
        return command

    def shell(self, command):
        run("bash", "-o", "pipefail", "-c", f'cd "$0" && {command}', self.folder, env=self.env)

    def python(self, code):
        (self.folder / "example.py").write_text(code.replace("reader.wait()", "break"))
        self.shell(f"{sys.executable} example.py")

    def c(self, code):
        (self.folder / "example.c").write_text(C_PROGRAM.format(code))
        flags = f"-Werror -I{ROOT}/include {BUILD}/libchangelog.a -llz4"
        self.shell(f"cc example.c {flags} -o example && ./example")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server_with_shop(start_server):
    server = start_server()
    server.admin.sql("CREATE DATABASE shop")
    return server


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES[1:])], ids=lambda page: page.name)
def test_page(page, server_with_shop, tmp_path, cleanup):
    text = page.read_text()
    shop = Shop(server_with_shop, tmp_path, text)
    has_setting = shop.db.sql("SELECT FROM pg_settings WHERE name = 'output_plugin_libraries'")
    for code in blocks(text, "sql"):
        # DuckDB's queries, which take parameters, are run by test/lake.
        if "$" not in code and (has_setting or "output_plugin_libraries" not in code):
            shop.db.psql(code)
    for code in STATEMENT.findall(text):
        shop.db.psql(code)
    for code in blocks(text, "c"):
        shop.c(code)
    if blocks(text, "python"):
        shop.python("".join(blocks(text, "python")))
    for command in COMMAND.findall(text):
        if command.startswith("changelog serve"):
            cleanup.enter_context(shop.serving(command))
        elif " CONFIG " not in command:  # That is a synopsis.
            shop.shell(shop.adjusted(command))


def merged(base, more):
    both = {k: merged(base[k], v) for k, v in more.items() if k in base and isinstance(v, dict)}
    return base | more | both


def as_toml(table):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{k!r} = {value(v)}" for k, v in item.items()) + "}"
        return str(item).lower() if isinstance(item, bool) else repr(item)

    return "\n".join(f"{key} = {value(item)}" for key, item in table.items())


def test_configurations(tmp_path):
    examples = [code for page in PAGES for code in blocks(page.read_text(), "toml")]
    assert len(examples) > 5
    for code in examples:
        whole = merged(tomllib.loads(BASE_CONFIG + HISTORY), tomllib.loads(code))
        (tmp_path / "lake.toml").write_text(as_toml(whole))
        assert config.load(tmp_path / "lake.toml").change_history.enabled


@pytest.mark.parametrize("page", [*PAGES, *(ROOT / "formats").rglob("*.md")], ids=lambda p: p.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{target}#{anchor}"
