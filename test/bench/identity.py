"""How much more WAL a workload writes under REPLICA IDENTITY FULL."""

from bench.checks import check_changelog
from bench.section import Report, Settings, markdown_table, scratch_folder, scratch_server
from bench.workload import WORKLOADS, Workload
from support.database import Database
from support.slot import lsn_number

# Bytes do not vary as times do, so a part of each workload is enough.
SHARE = 0.25
NOTE = "Bytes of WAL a change. Full-page writes are off; they would add about as much to both."


def measure(settings: Settings) -> Report:
    with scratch_server() as server:
        sizes = {
            name: {
                identity: _wal(server.create_database(), WORKLOADS[name], identity, settings.scale)
                for identity in ("DEFAULT", "FULL")
            }
            for name in ("oltp", "wide")
        }
    rows = [
        [name, *(f"{size:,.0f}" for size in each.values()), f"{each['FULL'] / each['DEFAULT']:.2f}"]
        for name, each in sizes.items()
    ]
    table = markdown_table(["Workload", "DEFAULT", "FULL", "Multiple"], rows, labels=1)
    return Report(sizes, f"{table}\n\n{NOTE}")


def _wal(database: Database, workload: Workload, identity: str, scale: float) -> float:
    workload.set_up(database)
    for (table,) in database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        database.sql(f"ALTER TABLE {table} REPLICA IDENTITY {identity}")
    slot = database.create_slot()
    start = lsn_number(database.lsn())
    changes = workload.run(database, scale * SHARE)
    size = lsn_number(database.lsn()) - start
    with scratch_folder() as folder:
        check_changelog(slot.receive(folder / "changes.bin"), changes)
    return size / changes
