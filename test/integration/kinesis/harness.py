"""moto's Kinesis on loopback, behind a front that fails as the real service does."""

import base64
import contextlib
import json
import random
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3

from integration.lake.tools import free_ports, running
from support.programs import changelog, clean_environment, run

COMMAND = Path(sys.executable).with_name("changelog-kinesis")
REGION = "us-east-1"
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
KEYS["AWS_EC2_METADATA_DISABLED"] = "true"
THROTTLED = "ProvisionedThroughputExceededException"


@contextlib.contextmanager
def moto(folder):
    [port] = free_ports(1)
    endpoint = f"http://127.0.0.1:{port}"
    argv = [Path(sys.executable).with_name("moto_server"), "-H", "127.0.0.1", "-p", str(port)]
    with running(argv, folder, lambda: urllib.request.urlopen(f"{endpoint}/moto-api/").close()):
        yield endpoint


class Front(BaseHTTPRequestHandler):
    """With `trouble`, it refuses requests and records. It stores the rest shuffled."""

    def forward(self, body):
        headers = {k: v for k, v in self.headers.items() if k != "Content-Length"}
        request = urllib.request.Request(self.server.behind, json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request) as answer:
                return 200, json.load(answer)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def put(self, body):
        server, records = self.server, body["Records"]
        server.requests.append([len(base64.b64decode(each["Data"])) for each in records])
        server.on_put()
        if server.rng.random() < server.trouble / 3:
            return server.rng.choice([(400, {"__type": THROTTLED}), (503, {})])
        kept = [each for each in records if server.rng.random() >= server.trouble]
        if kept:
            assert self.forward(body | {"Records": server.rng.sample(kept, len(kept))})[0] == 200
        stored = set(map(id, kept))
        results = [{} if id(each) in stored else {"ErrorCode": THROTTLED} for each in records]
        return 200, {"FailedRecordCount": len(records) - len(kept), "Records": results}

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.put(body) if "Records" in body else self.forward(body)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


class Feed(contextlib.AbstractContextManager):
    """A database, its log, and a stream of its name."""

    def __init__(self, db, log, endpoint):
        self.db, self.log = db, log
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self.client = boto3.client("kinesis", REGION, endpoint_url=endpoint, **keys)
        self.client.create_stream(StreamName=db.name, ShardCount=4)
        self.front = front = ThreadingHTTPServer(("127.0.0.1", 0), Front)
        front.behind, front.rng, front.trouble = endpoint, random.Random(0), 0
        front.requests, front.on_put = [], lambda: None
        threading.Thread(target=front.serve_forever).start()

    def __exit__(self, *raised):
        self.front.shutdown()
        self.front.server_close()

    def capture(self):
        changelog("capture", "-d", self.db.dsn, "--slot", self.db.name, "--log", self.log, "--once")

    def command(self, *flags):
        where = ["--endpoint", f"http://127.0.0.1:{self.front.server_port}", "--region", REGION]
        return [COMMAND, "--log", self.log, "--stream", self.db.name, *where, *flags]

    def send(self, *flags, status=0):
        self.capture()
        return run(*self.command("--once", *flags), env=clean_environment() | KEYS, status=status)

    def start(self, *flags):
        env = clean_environment() | KEYS
        return subprocess.Popen(self.command(*flags), env=env, stderr=subprocess.PIPE, text=True)

    def records(self):
        """Shard after shard, each in its order."""
        found, name = [], {"StreamName": self.db.name}
        for shard in self.client.list_shards(**name)["Shards"]:
            start = {"ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
            place = self.client.get_shard_iterator(**name, **start)["ShardIterator"]
            while (page := self.client.get_records(ShardIterator=place, Limit=10000))["Records"]:
                found += page["Records"]
                place = page["NextShardIterator"]
        return found

    def changes(self):
        return [json.loads(each["Data"]) | {"by": each["PartitionKey"]} for each in self.records()]
