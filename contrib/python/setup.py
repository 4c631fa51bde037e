"""Compiles libchangelog into the extension module.

In a checkout the library's sources are two folders up. An sdist carries a copy in libchangelog/.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
COPY = "libchangelog"
LIBRARY = HERE / COPY if (HERE / COPY).is_dir() else HERE.parents[1]
FOLDERS = ["include", "src/common", "src/format", "src/lib", "src/sink/debezium"]
# Rendering messages needs these too.
MORE = [
    "src/state/description.h",
    *(f"src/common/program/{n}.c" for n in ("text", "notice", "escape", "units")),
]


def library_files(pattern: str) -> list[str]:
    found = (path for folder in FOLDERS for path in (LIBRARY / folder).rglob(pattern))
    more = (LIBRARY / name for name in MORE if Path(name).match(pattern))
    return sorted(map(str, [*(path for path in found if path.parent.name != "program"), *more]))


def version() -> str:
    header = (LIBRARY / "include/changelog/reader.h").read_text()
    [found] = re.findall(r'#define CHANGELOG_VERSION "(.*)"', header)
    return str(found)


def pkg_config(option: str, *names: str) -> list[str]:
    """The flags for the first of a library's names that is known."""
    for name in names if shutil.which("pkg-config") else []:
        done = subprocess.run(["pkg-config", option, name], capture_output=True, text=True)
        if done.returncode == 0:
            return shlex.split(done.stdout)
    raise SystemExit(
        f"error: pkg-config is missing, or does not know {names[0]}\n"
        "hint: On Debian: apt install gcc pkg-config liblz4-dev libmsgpack-dev python3-dev"
    )


class BuildWithLibrary(build_ext):
    """Adds the library only now, since an sdist must list no file outside its folder."""

    def build_extension(self, ext: Extension) -> None:
        ext.sources = [*ext.sources, *library_files("*.c")]
        ext.depends = [*ext.depends, *library_files("*.h")]
        ext.include_dirs += [str(LIBRARY / "include"), str(LIBRARY / "src")]
        ext.extra_compile_args += pkg_config("--cflags", "liblz4")
        ext.extra_compile_args += pkg_config("--cflags", "msgpack-c", "msgpack")
        ext.extra_link_args += pkg_config("--libs", "liblz4")
        super().build_extension(ext)


class SdistWithLibrary(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        for folder in FOLDERS:
            shutil.copytree(LIBRARY / folder, Path(base_dir, COPY, folder), dirs_exist_ok=True)
        for name in MORE:
            Path(base_dir, COPY, name).parent.mkdir(exist_ok=True)
            shutil.copy(LIBRARY / name, Path(base_dir, COPY, name))


native = Extension(
    "pg_changelog._native",
    sources=sorted(f"native/{path.name}" for path in (HERE / "native").glob("*.c")),
    depends=["native/native.h"],
    define_macros=[("_GNU_SOURCE", "1"), ("_FILE_OFFSET_BITS", "64"), ("CHANGELOG_EMBEDDED", "1")],
    extra_compile_args=["-std=c11", "-O3", "-g0", "-fvisibility=hidden"],
    py_limited_api=True,
)

setup(
    version=version(),
    ext_modules=[native],
    cmdclass={"build_ext": BuildWithLibrary, "sdist": SdistWithLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
