"""The installed library, as another project would build against it."""

import re

import pytest

from support.programs import BUILD, ROOT, clean_environment, run

PROGRAM = """
#include <changelog.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    changelog_reader *reader = changelog_reader_new();
    const changelog_transaction *txn;
    int count = 0;

    changelog_reader_add_file(reader, argv[argc - 1], NULL);
    while (changelog_reader_next(reader, &txn, NULL) == CHANGELOG_OK)
        count++;
    changelog_reader_free(reader);
    printf("%d", count);
    return 0;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The library's files under a DESTDIR, which also keeps make from running ldconfig."""
    stage = tmp_path_factory.mktemp("stage")
    env = {k: v for k, v in clean_environment().items() if not k.startswith("MAKE")}
    flags = [f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/opt/changelog"]
    run("make", "-C", ROOT, "--assume-old=lib", "install-lib", *flags, env=env)
    return stage / "opt" / "changelog"


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_builds_through_pkg_config(prefix, shop, tmp_path, compiler, static):
    env = {**clean_environment(), "PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    env["PKG_CONFIG_SYSROOT_DIR"] = str(prefix.parents[1])
    query = ["--cflags", "--libs", *(["--static"] if static else [])]
    flags = run("pkg-config", *query, "libchangelog", env=env).stdout.split()
    if static:
        flags = ["-Wl,-Bstatic", *flags, "-Wl,-Bdynamic"]
    else:
        env["LD_LIBRARY_PATH"] = str(prefix / "lib")

    program = tmp_path / "program"
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    run(*compiler.split(), *strict, "-", *flags, "-o", program, stdin=PROGRAM.encode())
    assert run(program, shop, env=env).stdout == "4"
    assert ("libchangelog.so.1" in run("readelf", "-d", program).stdout) != static


def test_exports_exactly_the_functions_of_the_header(prefix):
    header = (prefix / "include" / "changelog.h").read_text()
    declared = set(re.findall(r"^CHANGELOG_API\s[^(;]*?(\w+)\(", header, re.MULTILINE))
    symbols = run("nm", "-D", "--defined-only", prefix / "lib" / "libchangelog.so").stdout
    assert "changelog_reader_new" in declared
    assert {line.split()[-1] for line in symbols.splitlines()} == declared
