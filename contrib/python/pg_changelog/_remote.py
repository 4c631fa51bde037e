"""A log that `changelog serve` offers. Each page of its frames goes through a temporary file."""

import json
import os
import shutil
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse
from typing import IO

from pg_changelog.errors import Error, ErrorCode
from pg_changelog.lsn import format_lsn, parse_lsn

LONGEST_WAIT = 300

_TIMEOUT = 60
_PAGE_CHANGES = 100_000
_PIECE_BYTES = 1 << 20


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


class Remote:
    def __init__(self, url: str, subscriber: str | None, after: int | None) -> None:
        self._url = url.removesuffix("/")
        self._subscriber = subscriber
        self._after = after
        self._page: IO[bytes] | None = None

    def fetch_all(self) -> str:
        """Returns the path of a file with all that the log has now. It lasts until `close`."""
        return f"/dev/fd/{self._fetch({'until': 'latest'}).fileno()}"

    def read(self, wait: float = 0) -> bytes:
        """Returns the next piece of a followed log, which is empty if it has nothing more."""
        if self._page and (piece := self._page.read(_PIECE_BYTES)):
            return piece
        query = {"limit": str(_PAGE_CHANGES), "wait": f"{round(wait * 1000)}ms"}
        return self._fetch(query, wait).read(_PIECE_BYTES)

    def _fetch(self, query: Mapping[str, str], wait: float = 0) -> IO[bytes]:
        where = {} if self._after is None else {"after": format_lsn(self._after)}
        where |= {} if self._subscriber is None else {"subscriber": self._subscriber}
        self.close()
        page = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with self._request(
                "GET", "changes", {"format": "frames", **where, **query}, wait
            ) as got:
                shutil.copyfileobj(got, page, _PIECE_BYTES)
                if got.length:
                    raise HTTPException("the answer was cut off")
                self._after = parse_lsn(got.headers.get("Changelog-Position", ""))
        except (OSError, HTTPException, ValueError) as error:
            page.close()
            raise self._failure(error) from None
        page.seek(0)
        self._page = page
        return page

    def acknowledge(self, lsn: int) -> None:
        if self._subscriber is None:
            raise Error(ErrorCode.USAGE, "only a subscriber can acknowledge")
        route = f"subscribers/{urllib.parse.quote(self._subscriber, safe='')}/ack"
        try:
            self._request("POST", route, {"position": format_lsn(lsn)}, 0).close()
        except (OSError, HTTPException) as error:
            raise self._failure(error) from None

    def close(self) -> None:
        if self._page:
            self._page.close()
        self._page = None

    def _request(
        self, verb: str, route: str, query: Mapping[str, str], wait: float
    ) -> HTTPResponse:
        url = f"{self._url}/v1/{route}?{urllib.parse.urlencode(query)}"
        request = urllib.request.Request(url, method=verb)
        if token := os.environ.get("CHANGELOG_TOKEN", "").strip():
            if not token.isprintable():
                raise Error(ErrorCode.USAGE, "CHANGELOG_TOKEN does not hold one token")
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        answer: HTTPResponse = urllib.request.urlopen(request, timeout=_TIMEOUT + wait)
        return answer

    def _failure(self, error: Exception) -> Error:
        if not isinstance(error, urllib.error.HTTPError):
            return Error(ErrorCode.IO, f"could not read from {self._url}: {error}")
        try:
            said = dict(json.load(error))
        except (OSError, HTTPException, TypeError, ValueError):
            said = {}
        code = ErrorCode.USAGE if error.code < 500 else ErrorCode.IO
        return Error(
            ErrorCode.INCOMPLETE if error.code == 410 else code,
            f"{self._url} answered with {error.code}: {said.get('error', error.reason)}",
            "Set CHANGELOG_TOKEN." if error.code == 401 else said.get("hint", ""),
        )
