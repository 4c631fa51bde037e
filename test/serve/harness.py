"""A log and its server. Every answer is held to the OpenAPI description."""

import http.client
import json
import re
import signal
import subprocess
import urllib.parse
from typing import NamedTuple

import jsonschema
import yaml

from support.programs import CHANGELOG, PATIENCE, ROOT, changelog, clean_environment, wait_until

API = yaml.safe_load((ROOT / "formats/openapi.yaml").read_text())


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def position(self):
        return self.headers["Changelog-Position"]

    @property
    def changes(self):
        return [json.loads(line) for line in self.body.splitlines()]

    @property
    def json(self):
        return json.loads(self.body)


def check_against_description(method, path, answer):
    route = re.sub(r"(?<=/subscribers/).*(?=/ack)", "{name}", path)
    described = API["components"]["responses"]
    expected = described["Error"]
    if operation := API["paths"].get(route, {}).get(method.lower()):
        expected = operation["responses"][str(answer.status)]
        expected = described["Error"] if "$ref" in expected else expected
    kind = answer.headers.get_content_type()
    schema = expected["content"][kind]["schema"] | {"components": API["components"]}
    if kind == "application/json":
        jsonschema.validate(answer.json, schema)


class Served:
    def __init__(self, db, folder):
        self.db, self.folder = db, folder
        self.log, self.tokens, self.journal = (folder / n for n in ("log", "tokens", "journal"))
        self.process, self.port = None, 0

    def capture(self, *flags):
        where = ["-d", self.db.dsn, "--slot", self.db.name, "--log", self.log]
        changelog("capture", *where, "--once", *flags)

    def commit(self, *statements):
        for statement in statements:
            self.db.sql(statement)
        self.capture()

    def cat(self, *flags):
        return changelog("cat", self.log, "--format", "jsonl", *flags).stdout

    def token(self, name, *flags):
        return changelog("token", name, "--tokens", self.tokens, *flags).stdout.strip()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def said(self):
        return self.journal.read_text()

    def start(self, *flags):
        argv = [CHANGELOG, "serve", "--log", self.log, "--listen", f"127.0.0.1:{self.port}", *flags]
        with self.journal.open("w") as journal:
            self.process = subprocess.Popen(argv, stderr=journal, env=clean_environment())
        wait_until(lambda: "\n" in self.said, "the server")
        self.port = int(re.match(r".*listening on .*:(\d+)", self.said)[1])

    def hang_up(self, words):
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: words in self.said, words)

    def stop(self, number=signal.SIGTERM):
        process, self.process = self.process, None
        process.send_signal(number)
        assert process.wait(PATIENCE) == (0 if number == signal.SIGTERM else -number)

    def send(self, path, method="GET", token=None, headers=(), body=None, **query):
        """Returns the connection, whose answer is still to be read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        named = {name.replace("_", "-"): value for name, value in query.items()}
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        target = f"{path}?{urllib.parse.urlencode(named)}" if named else path
        connection.request(method, target, body, dict(headers) | bearer)
        return connection

    def ask(self, path="/v1/changes", method="GET", status=200, **request):
        connection = self.send(path, method, **request)
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        connection.close()
        assert answer.status == status, answer.body
        check_against_description(method, path.partition("?")[0], answer)
        return answer

    def ack(self, name, position, **request):
        return self.ask(f"/v1/subscribers/{name}/ack", "POST", position=position, **request)

    def metric(self, name, **request):
        text = self.ask("/metrics", **request).body.decode()
        return float(re.search(rf"^changelog_serve_{re.escape(name)} (.*)", text, re.M)[1])


def next_event(response):
    """Returns the id and the change of the next event that has one."""
    fields = {}
    while "data" not in fields:
        lines = iter(response.readline, b"\n")
        fields = dict(line.decode().rstrip("\n").partition(": ")[::2] for line in lines)
    return fields["id"], json.loads(fields["data"])
