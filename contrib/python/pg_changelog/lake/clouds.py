"""The object stores: their URLs, and how PyArrow and delta-rs each reach them.

Both libraries find credentials by themselves, in the environment or from the instance's role.
"""

import json
import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

from pyarrow import fs

from pg_changelog.lake.errors import LakeError

# A silent request ends after 30 s, and delta-rs would repeat it for three minutes.
_RETRY_SECONDS = 25
_AZURE_HOST = ".dfs.core.windows.net"


class Connection(NamedTuple):
    filesystem: fs.FileSystem
    root: str
    """The location as `filesystem` takes it."""
    delta_options: dict[str, str]


def connect(location: str, settings: Mapping[str, str]) -> Connection:
    scheme, _, rest = location.partition("://")
    found = _CLOUDS[scheme](rest, settings)
    found.delta_options["retry_timeout"] = f"{_RETRY_SECONDS}s"
    return found


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _allows_http(endpoint: str) -> str:
    return str(endpoint.startswith("http:")).lower()


def _s3(root: str, settings: Mapping[str, str]) -> Connection:
    endpoint = settings.get("endpoint") or _variable("AWS_ENDPOINT_URL")
    region = settings.get("region") or _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
    options = {"aws_region": region}
    if endpoint:
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": _allows_http(endpoint)}
    filesystem = fs.S3FileSystem(region=region, endpoint_override=endpoint, connect_timeout=10)
    return Connection(filesystem, root, options)


def _azure(rest: str, settings: Mapping[str, str]) -> Connection:
    """`rest` is CONTAINER/PATH, or CONTAINER@ACCOUNT.dfs.core.windows.net/PATH."""
    authority, slash, path = rest.partition("/")
    container, _, host = authority.partition("@")
    account = host.partition(".")[0] or settings.get("account")
    account = account or _variable("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT")
    if not account:
        raise LakeError(
            f"the Azure account of the container {container} is not known",
            f"write abfss://{container}@ACCOUNT{_AZURE_HOST}/..., or set account in [azure]",
        )
    options, arguments = {"azure_storage_account_name": account}, {}
    if key := _variable("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"):
        options["azure_storage_account_key"] = arguments["account_key"] = key
    elif token := _variable("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"):
        options["azure_storage_sas_token"] = arguments["sas_token"] = f"?{token.lstrip('?')}"
    if endpoint := settings.get("endpoint") or _variable("AZURE_STORAGE_ENDPOINT"):
        # PyArrow puts the account before a host that begins with a dot, and after any other.
        url = urlsplit(endpoint)
        is_in_host = url.netloc.startswith(f"{account}.")
        authority = url.netloc.removeprefix(account) if is_in_host else url.netloc
        for service in ("blob", "dfs"):
            arguments[f"{service}_storage_scheme"] = url.scheme
            arguments[f"{service}_storage_authority"] = authority.replace(".blob.", f".{service}.")
        whole = f"{url.scheme}://{url.netloc}" + ("" if is_in_host else f"/{account}")
        options |= {"azure_storage_endpoint": whole, "allow_http": _allows_http(endpoint)}
    return Connection(fs.AzureFileSystem(account, **arguments), container + slash + path, options)


def _gcs(root: str, settings: Mapping[str, str]) -> Connection:
    """An endpoint is an emulator's, which gets no credentials."""
    limit = timedelta(seconds=_RETRY_SECONDS)
    endpoint = settings.get("endpoint") or _variable("STORAGE_EMULATOR_HOST")
    if not endpoint:
        return Connection(fs.GcsFileSystem(retry_time_limit=limit), root, {})
    url = urlsplit(endpoint if "://" in endpoint else f"http://{endpoint}")
    filesystem = fs.GcsFileSystem(
        anonymous=True, scheme=url.scheme, endpoint_override=url.netloc, retry_time_limit=limit
    )
    nobody = dict.fromkeys(("private_key", "private_key_id", "client_email"), "")
    account = nobody | {"gcs_base_url": url.geturl(), "disable_oauth": True}
    options = {
        "google_service_account_key": json.dumps(account),
        "allow_http": _allows_http(url.geturl()),
    }
    return Connection(filesystem, root, options)


_CLOUDS: dict[str, Callable[[str, Mapping[str, str]], Connection]] = {
    "s3": _s3,
    "abfss": _azure,
    "az": _azure,
    "gs": _gcs,
}
