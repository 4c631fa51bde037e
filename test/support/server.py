"""A scratch server, as scripts/scratch-server makes it."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from support.database import Database
from support.programs import ROOT, clean_environment, run, wait_until

SCRIPT = ROOT / "scripts" / "scratch-server"


class Server:
    """A running server with the built plugin and extension. Call `remove` when done.

    `admin` is its database `postgres`, `major` its version, such as 17, `bin` the folder of its
    programs, and `env` an environment in which they reach it.
    """

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        standby_of: "Server | None" = None,
        plugins: Sequence[str | Path] = (),
    ) -> None:
        # Under root the server runs as another user, who cannot enter pytest's own folders.
        self.folder = Path(tempfile.mkdtemp(prefix="pg_changelog."))
        flags: list[object] = ["--standby-of", standby_of.folder] if standby_of else []
        for name, value in (settings or {}).items():
            flags += ["-c", f"{name}={value}"]
        for plugin in plugins:
            flags += ["--plugin", plugin]
        run(SCRIPT, "start", *flags, self.folder)

        self.bin = self.folder / "bin"
        self.env = clean_environment()
        for line in (self.folder / "env").read_text().splitlines():
            name, _, value = line.removeprefix("export ").partition("=")
            self.env[name] = value
        self.port = int(self.env["PGPORT"])
        self._databases: dict[str, Database] = {}
        self._numbers = itertools.count(1)
        self.admin = self.database("postgres")
        self.major: int = (
            self.admin.value("SELECT current_setting('server_version_num')::int") // 10000
        )

    def database(self, name: str) -> Database:
        """An existing database; on a standby, pass the name that it has on the primary."""
        if name not in self._databases:
            self._databases[name] = Database(self, name)
        return self._databases[name]

    def create_database(self, encoding: str = "UTF8") -> Database:
        name = f"db{next(self._numbers)}"
        self.admin.sql(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return self.database(name)

    def drop_database(self, database: Database) -> None:
        """Drop it, together with its connections, prepared transactions and slots."""
        name = database.name
        database.close()
        self.admin.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", name
        )
        busy = "SELECT 1 FROM pg_stat_activity WHERE datname = %s"
        wait_until(lambda: not self.admin.sql(busy, name), f"the connections to {name} to end")
        for (gid,) in self.admin.sql("SELECT gid FROM pg_prepared_xacts WHERE database = %s", name):
            database.sql("ROLLBACK PREPARED %s", gid)
        database.close()
        self.admin.sql(f"DROP DATABASE {name} WITH (FORCE)")
        del self._databases[name]

    def stop(self, mode: str = "fast") -> None:
        self._disconnect()
        self.pg_ctl("stop", "-m", mode)

    def start(self) -> None:
        """Start again after `stop`, on the same port."""
        self.pg_ctl("start")

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def crash(self) -> None:
        """Stop without a checkpoint, and start again through recovery."""
        self.restart("immediate")

    def promote(self) -> None:
        self.pg_ctl("promote")

    def catch_up(self, primary: "Server") -> None:
        """Wait until this standby has replayed all that the primary has written."""
        lsn = primary.admin.lsn()
        replayed = "SELECT pg_last_wal_replay_lsn() >= %s"
        wait_until(lambda: self.admin.value(replayed, lsn), f"the standby to replay {lsn}")

    def pg_ctl(self, *args: str) -> None:
        run(SCRIPT, "ctl", self.folder, *args)

    def log(self) -> str:
        return (self.folder / "server.log").read_text(errors="replace")

    def remove(self) -> None:
        self._disconnect()
        run(SCRIPT, "remove", self.folder)

    def _disconnect(self) -> None:
        for database in self._databases.values():
            database.close()
