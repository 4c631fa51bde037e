"""Azurite and fake-gcs-server. Each yields its endpoint, at which BUCKET exists."""

import base64
import contextlib
import socket
import sys

from pyarrow import fs

from integration.lake import gcs_front
from integration.lake.tools import free_ports, installed, running

BUCKET, ACCOUNT, KEY = gcs_front.BUCKET, "account", base64.b64encode(b"test-key").decode()


def _once_listening(port, action):
    socket.create_connection(("127.0.0.1", port)).close()
    action()


def azure_files(endpoint):
    host = endpoint.removeprefix("http://")
    places = {"blob_storage_authority": host, "dfs_storage_authority": host}
    places |= {"blob_storage_scheme": "http", "dfs_storage_scheme": "http"}
    return fs.AzureFileSystem(ACCOUNT, account_key=KEY, **places)


@contextlib.contextmanager
def azure(folder):
    install = ["npm", "install", "--silent", "--no-audit", "--prefix", "{}", "azurite@3.37.0"]
    program = installed("azurite-3.37.0", install) / "node_modules/.bin/azurite-blob"
    [port] = free_ports(1)
    flags = ["--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent"]
    where = ["--blobHost", "127.0.0.1", "--blobPort", str(port)]
    argv, endpoint = [program, *flags, *where], f"http://127.0.0.1:{port}"

    def make_bucket():
        _once_listening(port, lambda: azure_files(endpoint).create_dir(BUCKET))

    with running(["env", f"AZURITE_ACCOUNTS={ACCOUNT}:{KEY}", *argv], folder, make_bucket):
        yield endpoint


def gcs_files(endpoint):
    host = endpoint.removeprefix("http://")
    return fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=host, project_id="p")


@contextlib.contextmanager
def gcs(folder):
    install = ["go", "install", "github.com/fsouza/fake-gcs-server@v1.56.1"]
    program = installed("fake-gcs-server-1.56.1", install, GOBIN="{}") / "fake-gcs-server"
    port, behind = free_ports(2)
    host = f"127.0.0.1:{port}"
    endpoint = f"http://{host}"
    where = ["-host", "127.0.0.1", "-port", str(behind), "-public-host", host]
    argv = [program, "-scheme", "http", "-backend", "memory", *where, "-external-url", endpoint]
    (folder / "front").mkdir()

    def make_bucket():
        _once_listening(port, lambda: gcs_files(endpoint).create_dir(BUCKET))

    with (
        running(argv, folder, lambda: _once_listening(behind, lambda: None)),
        running(
            [sys.executable, gcs_front.__file__, str(port), str(behind)],
            folder / "front",
            make_bucket,
        ),
    ):
        yield endpoint
