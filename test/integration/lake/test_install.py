"""The package installs outside the checkout: from a wheel, an sdist and a git URL."""

import shutil
import sys

import pytest
from pg_changelog import __version__

from lake.harness import Lake
from support.programs import BUILD, ROOT, changelog, run

READ = """
import importlib.resources, sys, pg_changelog
assert pg_changelog.__file__.startswith(sys.prefix)
assert (importlib.resources.files(pg_changelog) / "py.typed").is_file()
print(pg_changelog.__version__, [change.after for change in pg_changelog.Reader(sys.argv[1])])
"""


@pytest.fixture
def sources(tmp_path):
    """What a clone has of the package and the library."""
    clone = tmp_path / "clone"
    built = shutil.ignore_patterns("__pycache__", "*.so", "*.egg-info", "build", "dist")
    for folder in "contrib/python", "include", "src":
        shutil.copytree(ROOT / folder, clone / folder, symlinks=True, ignore=built)
    shutil.copy(ROOT / "LICENSE", clone)
    return clone


def from_wheel(sources):
    [wheel] = (BUILD / "python").glob("*-abi3-*.whl")
    return f"{wheel}[iceberg,views]"


def from_sdist(sources):
    dist = sources.parent / "dist"
    run(sys.executable, "-m", "build", "--sdist", "--outdir", dist, sources / "contrib/python")
    shutil.rmtree(sources)
    [sdist] = dist.glob("*.tar.gz")
    return sdist


def from_git(sources):
    git = ["git", "-C", sources, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the sources"]:
        run(*git, *words)
    # Older versions of pip take a URL without a host for a path.
    return f"pg-changelog @ git+file://localhost{sources}#subdirectory=contrib/python"


@pytest.mark.parametrize("origin", [from_wheel, from_sdist, from_git])
def test_install(db, create_database, tmp_path, sources, origin):
    bin = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", bin.parent)
    pip = [sys.executable, "-m", "pip", "--python", bin / "python"]
    run(*pip, "install", "--no-compile", origin(sources))

    lake = Lake(db, tmp_path, format="iceberg")
    lake.capture()
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)")
    lake.capture()
    assert (
        run(bin / "python", "-I", "-c", READ, lake.log).stdout == f"{__version__} [{{'id': 7}}]\n"
    )
    command = bin / "changelog-lake"
    if origin is from_wheel:
        run(command, "sync", lake.config, "--once")
        assert "1 row, equal" in run(command, "verify", lake.config, "-d", db.dsn).stdout
        target = create_database()
        changelog("apply", "--log", lake.log, "-d", target.dsn, "--once")
        run(bin / "changelog-views", "create", "v", "-d", target.dsn, "--query", "TABLE t")
        assert target.sql("TABLE v") == [(7,)]
    else:
        assert "extra [views]" in run(bin / "changelog-views", "list", "-d", "x", status=1).stderr
        assert "extra [lake]" in run(command, "verify", lake.config, status=1).stderr
