"""What a command's -d says, as the parameters of a connection."""

import configparser
import os
from contextlib import suppress
from typing import Any

import psycopg2.extensions

_DEFAULTS = {
    "connect_timeout": "20",
    "keepalives_idle": "15",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "45000",
}


def parameters(dbname: str) -> dict[str, Any]:
    """`dbname` is what psql's -d takes. The user's settings win, wherever libpq finds them."""
    is_conninfo = "=" in dbname or dbname.startswith(("postgres://", "postgresql://"))
    given = psycopg2.extensions.parse_dsn(dbname) if is_conninfo else {"dbname": dbname or None}
    elsewhere = _keys_of_service(given.get("service") or os.environ.get("PGSERVICE", ""))
    elsewhere += ["connect_timeout"] if os.environ.get("PGCONNECT_TIMEOUT") else []
    return {key: value for key, value in _DEFAULTS.items() if key not in elsewhere} | given


def _keys_of_service(service: str) -> list[str]:
    own = os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")
    shared = os.environ.get("PGSYSCONFDIR")
    for path in filter(None, (own, shared and f"{shared}/pg_service.conf")) if service else ():
        file = configparser.RawConfigParser(strict=False, allow_no_value=True)
        with suppress(configparser.Error, UnicodeError):
            file.read(path)
            return file.options(service)
    return []
