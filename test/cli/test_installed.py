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


COMPILERS = ["cc -x c -std=c99", "c++ -x c++ -std=c++11"]
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def make(goal, stage):
    """Works under a DESTDIR, which also keeps make from running ldconfig."""
    env = {k: v for k, v in clean_environment().items() if not k.startswith("MAKE")}
    flags = [f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/opt/changelog"]
    run("make", "-C", ROOT, "--assume-old=lib", goal, *flags, env=env)
    return stage / "opt" / "changelog"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return make("install-lib", tmp_path_factory.mktemp("stage"))


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
@pytest.mark.parametrize("compiler", COMPILERS)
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
    run(*compiler.split(), *STRICT, "-", *flags, "-o", program, stdin=PROGRAM.encode())
    assert run(program, shop, env=env).stdout == "4"
    assert ("libchangelog.so.1" in run("readelf", "-d", program).stdout) != static


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("header", "call"),
    [
        ("reader", "changelog_reader_free(NULL)"),
        ("log", "changelog_log_close(NULL)"),
        ("arrow", "changelog_records_release(NULL)"),
    ],
)
def test_each_header_works_alone(prefix, tmp_path, compiler, header, call):
    program = f"#include <changelog/{header}.h>\nint main(void) {{ {call}; return 0; }}\n"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lchangelog", "-o", tmp_path / "program"]
    run(*compiler.split(), *STRICT, "-", *flags, stdin=program.encode())


def test_uninstalling_removes_every_header(tmp_path):
    assert list((make("install-lib", tmp_path) / "include").iterdir())
    assert not list((make("uninstall-lib", tmp_path) / "include").iterdir())


def test_exports_exactly_the_functions_of_the_header(prefix):
    header = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"^CHANGELOG_API\s[^(;]*?(\w+)\(", header, re.MULTILINE))
    symbols = run("nm", "-D", "--defined-only", prefix / "lib" / "libchangelog.so").stdout
    assert "changelog_reader_new" in declared
    assert {line.split()[-1] for line in symbols.splitlines()} == declared
