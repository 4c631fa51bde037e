"""SeaweedFS from conda-forge, as an S3 server on loopback."""

import contextlib
import json
import urllib.request

from pyarrow import fs

from integration.lake.tools import free_ports, installed, running
from support.programs import run

KEY, SECRET, REGION, BUCKET = "test-key", "test-secret", "us-east-1", "bucket"

_VERSION = "4.18"
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
] + ["s3.port.iceberg"]


def connect(endpoint):
    return fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region=REGION,
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )


def _make_bucket(endpoint):
    urllib.request.urlopen(f"{endpoint}/healthz").close()
    connect(endpoint).create_dir(BUCKET)
    with connect(endpoint).open_output_stream(f"{BUCKET}/ready") as file:
        file.write(b"ready")


@contextlib.contextmanager
def serve(folder):
    """Yields the endpoint, at which BUCKET exists, and that of the Iceberg REST catalog."""
    channel = ["--override-channels", "--channel", "conda-forge"]
    install = ["micromamba", "create", "-yq", "--prefix", "{}", *channel, f"seaweedfs={_VERSION}"]
    weed = installed(f"seaweedfs-{_VERSION}", install) / "bin/weed"
    ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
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
    }
    argv = [weed, "server", *(f"-{name}={value}" for name, value in settings.items())]
    endpoint, catalog = (f"http://127.0.0.1:{ports[n]}" for n in ("s3.port", "s3.port.iceberg"))
    with running(argv, folder, lambda: _make_bucket(endpoint)):
        master, filer = (
            f"-{part}=127.0.0.1:{ports[f'{part}.port']}.{ports[f'{part}.port.grpc']}"
            for part in ("master", "filer")
        )
        for_tables = b"s3tables.bucket -create -name warehouse -account admin\n"
        run(weed, "shell", master, filer, stdin=for_tables)
        yield endpoint, catalog
