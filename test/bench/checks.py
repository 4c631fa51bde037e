"""A contender that did not do all the work must not win."""

import re
from pathlib import Path

from support.database import Database
from support.programs import changelog


def check_equal(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"{what}: expected {expected}, but found {found}")


def check_changelog(source: Path, changes: int) -> None:
    """A stream or log is sound, and changes this many rows."""
    printed = changelog("inspect", source).stdout
    tables = " ".join(re.findall(r"  changes: \d+ \((.*)\)", printed))
    found = sum(map(int, re.findall(r"(\d+) (?:insert|update|delete|snapshot)", tables)))
    check_equal(f"the rows in {source.name}", found, changes)


def check_pgoutput(database: Database, file: Path, changes: int) -> None:
    """pg_recvlogical's file has no lengths, so inserts and updates are found by how they begin."""
    query = "SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace"
    tables = {oid.to_bytes(4, "big") for (oid,) in database.sql(query)}
    oids = re.findall(rb"[IU](\x00...)[NO]\x00", file.read_bytes(), re.DOTALL)
    check_equal("the rows from pgoutput", sum(oid in tables for oid in oids), changes)
