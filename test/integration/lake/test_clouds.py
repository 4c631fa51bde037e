"""The lake and landed files on emulators of Azure and Google Cloud Storage."""

import json

import pytest
from pg_changelog.lake.iceberg.files import CLOUDS, Files

from integration.lake import emulators, journey
from integration.lake.emulators import ACCOUNT, BUCKET, KEY
from lake.harness import AUTO_CDC, HISTORY, Lake


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    with emulators.azure(tmp_path_factory.mktemp("azure")) as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    with emulators.gcs(tmp_path_factory.mktemp("gcs")) as endpoint:
        yield endpoint


def files(lake):
    return f'[files]\nenabled = true\npath = "{lake.storage}/landed"\n'


def on_azure(db, folder, endpoint, root, format):
    options = {"account_name": ACCOUNT, "account_key": KEY, "allow_http": "true"}
    options["azure_storage_endpoint"] = f"{endpoint}/{ACCOUNT}"
    lake = Lake(db, folder, f"{root}/{db.name}", options, format)
    # pyiceberg's own way to Azure through PyArrow takes the account's host for the container.
    section = {"endpoint": endpoint, "account": ACCOUNT}
    lake.reader = {
        "py-io-impl": f"{Files.__module__}.Files",
        CLOUDS: json.dumps({"azure": section}),
    }
    return lake, f'\n[azure]\nendpoint = "{endpoint}"\naccount = "{ACCOUNT}"\n'


@pytest.fixture(autouse=True)
def azure_key(monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", KEY)


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_azure(db, tmp_path, azure, format):
    root = f"abfss://{BUCKET}@{ACCOUNT}.dfs.core.windows.net"
    lake, section = on_azure(db, tmp_path, azure, root, format)
    outputs, landed = section + files(lake) + AUTO_CDC + HISTORY, f"{BUCKET}/{db.name}/landed"
    journey.through_kills_ddl_and_expiry(db, lake, outputs, emulators.azure_files(azure), landed, 3)


def test_two_writers_on_azure(db, tmp_path, azure):
    lake, section = on_azure(db, tmp_path, azure, f"az://{BUCKET}", "delta")
    journey.with_two_writers(lake, section + AUTO_CDC + HISTORY)


def on_gcs(db, folder, endpoint, format):
    nobody = dict.fromkeys(("private_key", "private_key_id", "client_email"), "")
    account = json.dumps(nobody | {"gcs_base_url": endpoint, "disable_oauth": True})
    options = {"google_service_account_key": account, "allow_http": "true"}
    lake = Lake(db, folder, f"gs://{BUCKET}/{db.name}", options, format)
    lake.reader = {"gcs.service.host": endpoint, "gcs.oauth2.token": "none"}
    lake.reader["gcs.oauth2.token-expires-at"] = "4000000000000"
    return lake, f'\n[gcs]\nendpoint = "{endpoint}"\n'


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_gcs(db, tmp_path, gcs, format):
    lake, section = on_gcs(db, tmp_path, gcs, format)
    outputs, landed = section + files(lake) + AUTO_CDC + HISTORY, f"{BUCKET}/{db.name}/landed"
    journey.through_kills_ddl_and_expiry(db, lake, outputs, emulators.gcs_files(gcs), landed, 3)


def test_two_writers_on_gcs(db, tmp_path, gcs):
    lake, section = on_gcs(db, tmp_path, gcs, "delta")
    journey.with_two_writers(lake, section + AUTO_CDC + HISTORY)
