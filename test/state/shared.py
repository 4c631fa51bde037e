"""The cases that hold every implementation to formats/apply.md.

    @pytest.mark.parametrize("case", CASES)
    def test_case(db, tmp_path, case):
        for check in play(case, db, tmp_path / "log"):
            bring_the_copy_up_to_date()
            check.assert_copy(read_table)

A case is a file in cases/. Each statement begins a line, indents any further lines, and ends
with a semicolon. DDL changes are on unless the case turns them off, and capture repairs nothing.
With `repaired`, it is the other way round, and no table may have a gap. These comments are
commands:

    -- capture [FLAG]...        Creates the log, with a snapshot of what the lines above made.
    -- reload TABLE...          Runs `changelog resnapshot`.
    -- check [gap TABLE...]     The copy must equal the source, except that these tables have a gap.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from support.database import Database
from support.programs import changelog, wait_until

FOLDER = Path(__file__).with_name("cases")
CASES = sorted(path.stem for path in FOLDER.glob("*.sql"))

Row = Mapping[str, object]


@dataclass(frozen=True)
class Check:
    """The source at one point of a case. All tables are in the schema public."""

    tables: dict[str, list[Row]]
    """The rows of each table that is not a partition. Values are int, str or None."""
    gaps: frozenset[str]
    """The tables whose rows the stream does not give in full."""
    gone: frozenset[str]
    """The names that tables had earlier in the log, and that none has now."""
    statements: list[tuple[str, str]]
    """What ran since the previous check, each with an LSN just before it."""

    def assert_copy(self, read: Callable[[str], Iterable[Row] | None]) -> None:
        """`read(name)` gives the copy's rows, or None if the copy says that the table has a gap.

        A table that the copy does not have counts as one without rows.
        """
        emptied: dict[str, list[Row]] = {name: [] for name in self.gone}
        for name, expected in (emptied | self.tables).items():
            rows = read(name)
            if rows is None:
                assert name in self.gaps, f"the copy claims a gap in {name}"
            else:
                held, wanted = _multiset(rows), _multiset(expected)
                assert held == wanted, f"{name} has {held - wanted} and lacks {wanted - held}"


def _multiset(rows: Iterable[Row]) -> Counter[tuple[tuple[str, object], ...]]:
    return Counter(tuple(sorted(row.items())) for row in rows)


def table_names(db: Database, condition: str = "true") -> set[str]:
    listed = db.sql(f"""SELECT relname FROM pg_class WHERE relkind IN ('r', 'p')
                        AND relnamespace = 'public'::regnamespace AND {condition}""")
    return {name for (name,) in listed}


def read_rows(db: Database, table: str) -> list[Row]:
    return [row for (row,) in db.sql(f'SELECT to_json(whole) FROM "{table}" whole')]


def play(case: str, db: Database, log: Path, repaired: bool = False) -> Iterator[Check]:
    """Runs a case, and yields at each check, when the log has all that came before it.

    The slot is named after the database.
    """

    def call(command: str, *words: str) -> None:
        changelog(command, "-d", db.dsn, "--log", log, *words)
        active = "SELECT 1 FROM pg_replication_slots WHERE slot_name = %s AND active"
        wait_until(lambda: not db.sql(active, db.name), "the slot to be released")

    db.sql("CREATE EXTENSION pg_changelog")
    if not repaired:
        db.sql("SELECT pg_changelog_enable_ddl()")
    capture = ["capture", "--slot", db.name, "--once", "--repair", "auto" if repaired else "off"]
    statements: list[tuple[str, str]] = []
    seen: set[str] = set()
    text = (FOLDER / f"{case}.sql").read_text()
    for item in re.findall(r"^--[^\n]*|^\w.*?;$(?!\n )", text, re.MULTILINE | re.DOTALL):
        match item.split():
            case ["--", "capture", *flags]:
                capture += [flag for flag in flags if not (repaired and flag == "--no-snapshot")]
                call(*capture)
            case ["--", "reload", *tables]:
                call(*capture)
                if not repaired:
                    call("resnapshot", *tables)
            case ["--", "check", *gaps]:
                call(*capture)
                current = {
                    name: read_rows(db, name) for name in table_names(db, "NOT relispartition")
                }
                lacking = frozenset(() if repaired else gaps[1:])
                yield Check(current, lacking, frozenset(seen - table_names(db)), statements)
                statements = []
            case ["--", *_]:
                pass
            case _:
                statements.append((item, db.lsn()))
                db.sql(item)
        if log.exists():
            seen |= table_names(db, "NOT relispartition")
