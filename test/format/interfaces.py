"""Lists the names that programs can depend on, one to a line. To record additions:

    PYTHONPATH=test build/venv/bin/python -m format.interfaces >> formats/golden/interfaces.txt

It prints only the lines that the file lacks.
"""

import enum
import inspect
import re

import pg_changelog

from lake.harness import COMMAND
from support.programs import BUILD, CHANGELOG, ROOT, run
from views.harness import COMMAND as VIEWS

FROZEN = ROOT / "formats" / "golden" / "interfaces.txt"


def _words(text):
    return " ".join(text.split())


def _library():
    library = BUILD / "libchangelog.so"
    yield "soname " + re.search(r"soname: \[(.*)\]", run("readelf", "-d", library).stdout)[1]
    for line in run("nm", "-D", "--defined-only", library).stdout.splitlines():
        yield f"symbol {line.split()[-1]}"


def _header():
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    text = re.sub(r"/\*.*?\*/", "", headers, flags=re.S)
    for prototype in re.findall(r"^(?:CHANGELOG_API|typedef)\s([^;{]*\));", text, re.M):
        # The names of parameters are no part of the interface.
        yield "c " + re.sub(r"( \w+|(?<=\*)\w+)(?=[,)])", "", _words(prototype))
    for name, value in re.findall(
        r"(?:#define )?\b(CHANGELOG_\w+)(?: = | (?=[(\dI]))([^,\n]+)", text
    ):
        yield f"c {name} = {_words(value)}"
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.S):
        for place, field in enumerate(body.split(";")[:-1]):
            yield f"c {name} field {place}: {_words(field)}"


def _flags(program):
    commands = re.search(r"^[Cc]ommands:\n(.*)", run(program, "--help").stdout, re.M | re.S)[1]
    for command in re.findall(r"^ +([a-z][a-z-]*)  ", commands, re.M):
        for flag in re.findall(
            r"(?<![\w-])--?[a-zA-Z][a-z-]*", run(program, command, "--help").stdout
        ):
            yield f"flag {program.name} {command} {flag}"


def _sources():
    options = (ROOT / "src" / "plugin" / "options.c").read_text()
    yield from (f"option {name}" for name in re.findall(r'^    \{"([a-z-]+)",', options, re.M))
    kafka = (ROOT / "contrib" / "kafka" / "options.c").read_text()
    kafka += (ROOT / "src" / "sink" / "filters.h").read_text()
    for name in re.findall(r"""[({]"([a-z-]+)", (?:0|'.'),""", kafka):
        yield f"flag changelog-kafka --{name}"
    kinesis = run(COMMAND.with_name("changelog-kinesis"), "--help").stdout
    yield from (f"flag changelog-kinesis {flag}" for flag in re.findall(r"--[a-z-]+\b", kinesis))
    for script in (ROOT / "src" / "plugin").glob("*.sql"):
        for head in re.findall(
            r"CREATE FUNCTION (.*?)\s(?:AS|LANGUAGE)\s", script.read_text(), re.S
        ):
            yield f"sql {_words(head)}"


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = "" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f" at {place}"
        yield f"python {name}({each.name}){where}"


def _python():
    for name in pg_changelog.__all__:
        thing = getattr(pg_changelog, name)
        yield f"python {name}"
        if inspect.isfunction(thing):
            yield from _parameters(name, thing)
        elif inspect.isclass(thing):
            members = vars(thing) | dict.fromkeys(getattr(thing, "__annotations__", ()))
            for member, value in members.items():
                if not member.startswith("_"):
                    yield f"python {name}.{member}"
                is_public = member == "__init__" or not member.startswith("_")
                if inspect.isfunction(value) and is_public and not issubclass(thing, enum.Enum):
                    yield from _parameters(f"{name}.{member}", value)


def interfaces():
    flags = (flag for program in (CHANGELOG, COMMAND, VIEWS) for flag in _flags(program))
    return {*_library(), *_header(), *flags, *_sources(), *_python()}


def frozen():
    return set(FROZEN.read_text().splitlines())


if __name__ == "__main__":
    print("\n".join(sorted(interfaces() - frozen())))
