"""SeaweedFS from conda-forge, as an S3 server on loopback."""

import contextlib
import fcntl
import json
import os
import socket
import subprocess
import urllib.request
from pathlib import Path

from pyarrow import fs

from support.programs import run, wait_until

KEY, SECRET, REGION, BUCKET = "test-key", "test-secret", "us-east-1", "bucket"

_VERSION = "4.18"
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def _install():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pg_changelog"
    prefix = cache / f"seaweedfs-{_VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "seaweedfs.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            channel = ["--override-channels", "--channel", "conda-forge"]
            run(
                "micromamba", "create", "-yq", "--prefix", prefix, *channel, f"seaweedfs={_VERSION}"
            )
            (prefix / ".complete").touch()
    return prefix / "bin/weed"


def _free_ports():
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
        return {name: each.getsockname()[1] for name, each in zip(_PORTS, sockets, strict=True)}


def connect(endpoint):
    return fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region=REGION,
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )


def _takes_files(endpoint):
    try:
        urllib.request.urlopen(f"{endpoint}/healthz").close()
        connect(endpoint).create_dir(BUCKET)
        with connect(endpoint).open_output_stream(f"{BUCKET}/ready") as file:
            file.write(b"ready")
    except OSError:
        return False
    return True


@contextlib.contextmanager
def serve(folder):
    """Yields the endpoint, at which BUCKET exists."""
    weed, ports = _install(), _free_ports()
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    settings = ports | {
        "dir": ".",
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.electionTimeout": "100ms",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "filer.localSocket": "filer.socket",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.socket",
        "s3.port.iceberg": 0,
    }
    argv = [weed, "server", *(f"-{name}={value}" for name, value in settings.items())]
    endpoint, log = f"http://127.0.0.1:{ports['s3.port']}", folder / "log"
    with log.open("w") as out, subprocess.Popen(argv, cwd=folder, stdout=out, stderr=out) as server:
        try:
            wait_until(lambda: server.poll() is not None or _takes_files(endpoint), "SeaweedFS")
            assert server.poll() is None, log.read_text()
            yield endpoint
        finally:
            server.kill()
