"""Runs the README's recipes as they are printed, with installed programs. Only ports differ."""

import re
import sys
from pathlib import Path

import pytest

from integration.lake.tools import free_ports
from integration.shipping.test_packages import OUTSIDE
from support.programs import BUILD, ROOT, run

TEXT = (ROOT / "README.md").read_text().partition("\n## Recipes\n")[2].partition("\n## ")[0]
RECIPES = dict(re.findall(r"^### (.*?)\n(.*?)(?=^### |\Z)", TEXT, re.M | re.S))
BEGINNINGS = ["From your own server", "From a managed database"]
PRINTS = {
    "From your own server": "customer: Ada",
    "From a managed database": "customer: Ada",
    "To a second database": "orders",
    "To views that stay fresh": "product_id | sum",
    "To a lake": "Ada",
    "To Kafka": "",
    "Over HTTP": '"customer":"Ada"',
    "To your own C program": "snapshot\n",
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    goals = ["install-lib", "install-cli", "install-kafka"]
    run(
        "make",
        "-C",
        ROOT,
        *goals,
        f"BUILD={BUILD}",
        f"DESTDIR={folder}",
        "PREFIX=/usr",
        env=OUTSIDE,
    )
    return folder


@pytest.mark.parametrize("beginning", BEGINNINGS)
def test_recipes(beginning, prefix, broker, start_server, tmp_path):
    server, topics = start_server(), broker.new_prefix()
    server.admin.sql("CREATE DATABASE shop")
    for script in ("tables.sql", "morning.sql"):
        server.database("shop").psql(ROOT / "scripts/shop" / script)
    programs = [prefix / "usr/bin", Path(sys.executable).parent, server.bin, server.env["PATH"]]
    env = server.env | {
        "PATH": ":".join(map(str, programs)),
        "PKG_CONFIG_PATH": f"{prefix}/usr/lib/pkgconfig",
        "PKG_CONFIG_SYSROOT_DIR": str(prefix),
        "LD_LIBRARY_PATH": f"{prefix}/usr/lib",
    }
    ports = {
        "localhost:9092 --topic-prefix shop": f"{broker.address} --topic-prefix {topics}",
        ":8080": f":{free_ports(1)[0]}",
    }
    assert list(RECIPES) == list(PRINTS)
    for title in [beginning, *(each for each in RECIPES if each not in BEGINNINGS)]:
        text = RECIPES[title]
        for name, content in re.findall(r"Save it as `(.*?)`:\n\n```\w+\n(.*?)```", text, re.S):
            (tmp_path / name).write_text(content)
        script = "\n".join(re.findall(r"^    (.*)", re.sub(r"(?s)```.*?```", "", text), re.M))
        for printed, ours in ports.items():
            script = script.replace(printed, ours)
        around = f"cd \"$0\"; trap 'jobs -p | xargs -r kill' EXIT\n{script}"
        assert PRINTS[title] in run("bash", "-e", "-c", around, tmp_path, env=env).stdout, title
    assert any(each.topic == f"{topics}.public.orders" for each in broker.read(topics))
