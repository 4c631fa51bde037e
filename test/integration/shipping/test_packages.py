"""The Debian packages, and `make install`, run the main job from outside the checkout."""

import json

import pytest

from support.programs import BUILD, ROOT, clean_environment, run
from support.server import Server

OUTSIDE = {k: v for k, v in clean_environment().items() if not k.startswith(("MAKE", "MFLAGS"))}


def files_in(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


def from_packages(stage):
    run("make", "-C", ROOT, "deb", f"BUILD={stage.parent}", env=OUTSIDE)
    packages = [deb for deb in (stage.parent / "deb").glob("*.deb") if "dbgsym" not in deb.name]
    assert len(packages) == 5
    for package in packages:
        run("dpkg-deb", "--extract", package, stage)
    assert "=/usr/bin/changelog " in next(stage.rglob("changelog-capture@.service")).read_text()


def make_in(stage, goal):
    run("make", "-C", ROOT, goal, f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/usr", env=OUTSIDE)


def from_make(stage):
    make_in(stage, "install")


@pytest.fixture(scope="module", params=[from_packages, from_make])
def stage(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped") / "root"
    request.param(folder)
    return folder


@pytest.fixture
def installed_server(stage, monkeypatch):
    monkeypatch.setenv("PLUGIN_BUILD", str(next(stage.rglob("pg_changelog.so")).parent))
    monkeypatch.setenv("EXTENSION_FOLDER", str(next(stage.rglob("pg_changelog.control")).parent))
    server = Server()
    yield server
    server.remove()


def test_the_main_job(stage, installed_server, tmp_path):
    db = installed_server.create_database()
    db.sql("CREATE EXTENSION pg_changelog; CREATE TABLE t (id int PRIMARY KEY, v text)")
    db.sql("INSERT INTO t VALUES (1, 'copied')")
    command, log = stage / "usr" / "bin" / "changelog", tmp_path / "log"
    capture = [command, "capture", "--slot", "shipped", "--log", log, "--once"]
    run(*capture, env=db.env)
    db.sql("UPDATE t SET v = 'followed'")
    run(*capture, env=db.env)
    lines = run(command, "cat", log, "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["after"]["v"] for line in lines[1:]] == ["copied", "followed"]
    run(command, "verify", "--log", log, env=db.env)

    library = next(stage.rglob("libchangelog.so")).parent
    flags = [f"-I{stage}/usr/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lchangelog"]
    run("cc", ROOT / "contrib/examples/print_file.c", *flags, "-o", tmp_path / "example")
    assert "followed" in run(tmp_path / "example", *log.glob("*.frames")).stdout


@pytest.mark.parametrize(
    ("name", "flag"), [("changelog", "--behind-proxy"), ("changelog-kafka", "--schemas")]
)
def test_man_pages(stage, name, flag):
    page = next(stage.rglob(f"man1/{name}.1*"))
    shown = run("man", "--warnings", "--local-file", page)
    assert flag in shown.stdout
    assert shown.stderr == ""


def test_man_pages_of_the_python_commands(tmp_path):
    env = OUTSIDE | {"PATH": f"{BUILD}/venv/bin:{OUTSIDE['PATH']}"}
    run("make", "-C", ROOT, "install-python-man", f"PREFIX={tmp_path}", env=env)
    for name, flag in {"kinesis": "--stream", "lake": "--at", "views": "--query"}.items():
        page = tmp_path / f"share/man/man1/changelog-{name}.1"
        shown = run("man", "--warnings", "--local-file", page)
        assert flag in shown.stdout and "usage:" not in shown.stdout and shown.stderr == ""


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("changelog ca", "capture cat"),
        ("changelog capture --retain", "--retain-age --retain-size"),
        ("changelog cat --format j", "jsonl"),
        ("changelog-kafka --bro", "--brokers"),
        ("changelog-lake a", "as-of audit"),
        ("changelog serve --tls", "--tls-cert --tls-key"),
        ("changelog-views c", "create"),
        ("changelog-kinesis --str", "--stream"),
        ("changelog cat some", ""),
    ],
)
def test_completion(stage, words, expected):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _changelog "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    file = stage / "usr/share/bash-completion/completions" / words.split()[0]
    env = OUTSIDE | {"PATH": f"{stage}/usr/bin:{BUILD}/venv/bin:{OUTSIDE['PATH']}"}
    offered = run("bash", "-c", script, "-", file, *words.split(), env=env).stdout
    assert sorted(offered.split()) == expected.split()


def test_uninstall_leaves_no_file(tmp_path):
    make_in(tmp_path, "install")
    assert len(files_in(tmp_path)) > 10
    make_in(tmp_path, "uninstall")
    assert files_in(tmp_path) == []
