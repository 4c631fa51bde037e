"""What builds without what, and with which compiler and msgpack-c."""

import pytest

from support.programs import ROOT, clean_environment, run

GOLDEN = ROOT / "formats" / "golden"


def make(build, *words, **env):
    """Unoptimised, to save time."""
    outside = {k: v for k, v in clean_environment().items() if not k.startswith(("MAKE", "MFLAGS"))}
    flags = [f"BUILD={build}", "WERROR=1", "-j2"]
    run("make", "-C", ROOT, *flags, *words, env=outside | {"CFLAGS": "-O0"} | env)


def pkg_config_without(folder, *libraries):
    script = folder / "pkg-config"
    script.write_text(
        f'#!/bin/sh\ncase "$*" in {"|".join(f"*{name}*" for name in libraries)}) exit 1 ;; esac\n'
        'exec pkg-config "$@"\n'
    )
    script.chmod(0o755)
    return f"PKG_CONFIG={script}"


def assert_reads_the_golden_files(command):
    for file in GOLDEN.glob("*.bin"):
        printed = run(command, "cat", file, "--format", "jsonl", "--text").stdout
        assert printed == file.with_suffix(".jsonl").read_text(), file.name


def needed(file):
    return [line for line in run("readelf", "-d", file).stdout.splitlines() if "NEEDED" in line]


def assert_the_plugin_works(build):
    [folder] = build.glob("plugin-*")
    env = clean_environment() | {"PLUGIN_BUILD": str(folder)}
    run(ROOT / "scripts" / "regress", build / "regress", "types", "changes", env=env)
    return folder / "pg_changelog.so"


def test_the_library_and_the_command_need_no_server_and_no_kafka(tmp_path):
    make(tmp_path, "lib", "cli", "PG_CONFIG=false", pkg_config_without(tmp_path, "rdkafka"))
    assert_reads_the_golden_files(tmp_path / "changelog")
    assert not any("postgres.h" in file.read_text() for file in tmp_path.rglob("*.d"))
    assert all("liblz4" in line or "libc." in line for line in needed(tmp_path / "libchangelog.so"))


@pytest.fixture(scope="module")
def msgpack_6(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("msgpack") / "prefix"
    source = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *source, "msgpack-c=6")
    return prefix


def test_clang_and_msgpack_6_and_a_plugin_without_libpq_or_python(tmp_path, msgpack_6):
    env = {"PKG_CONFIG_PATH": str(msgpack_6 / "lib" / "pkgconfig")}
    # The server's headers and flags were configured for gcc.
    quiet = "-Wno-ignored-attributes -Wno-unknown-warning-option -Wno-ignored-optimization-argument"
    lacking = pkg_config_without(tmp_path, "libpq", "rdkafka")
    make(tmp_path, "plugin", "CC=clang", f"COPT={quiet} -O0", lacking, "PYTHON=false", **env)
    assert not any("libpq" in line for line in needed(assert_the_plugin_works(tmp_path)))
    assert not any("libpq-fe.h" in file.read_text() for file in tmp_path.rglob("*.d"))

    make(tmp_path, "lib", "cli", "kafka", "CC=clang", **env)
    assert_reads_the_golden_files(tmp_path / "changelog")
    assert str(msgpack_6) in (tmp_path / "src" / "format" / "pack.d").read_text()
