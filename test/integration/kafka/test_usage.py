"""Mistakes that are refused before anything connects."""

import pytest

from integration.kafka.harness import BROKER_SCRIPT, CHANGELOG_KAFKA
from support.programs import ROOT, run


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "no brokers given"),
        (["--brokers", " , "], "no brokers given"),
        (["--format", "avro"], "choose debezium or jsonl"),
        (["--topic-prefix", "a b"], "invalid topic prefix"),
        (["--partitions", "0"], "--partitions"),
        (["--tables", "a.b.c.d"], "tables"),
        (["-X", "sasl.passwort=hush"], "sasl.passwort"),
        (["-X", "hush"], "expected NAME=VALUE"),
        (["--config", "/nonexistent"], "could not read"),
        (["--nonsense"], 'Try "changelog-kafka --help"'),
    ],
)
def test_bad_usage(tmp_path, flags, words):
    said = run(CHANGELOG_KAFKA, "--log", tmp_path, *flags, status=2).stderr
    assert said.startswith("changelog-kafka: error: ")
    assert words in said and "hush" not in said


def test_help_and_version():
    assert "--topic-prefix" in run(CHANGELOG_KAFKA, "--help").stdout
    assert run(CHANGELOG_KAFKA, "--version").stdout.startswith("changelog-kafka (pg_changelog) ")


@pytest.mark.parametrize("action", ["start", "remove"])
def test_the_broker_script_leaves_other_folders_alone(tmp_path, action):
    (tmp_path / "mine").touch()
    assert "error" in run(BROKER_SCRIPT, action, tmp_path, status=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]


def test_maven_jars_refuses_what_is_no_artifact():
    assert "no artifact" in run(ROOT / "scripts" / "maven-jars", "a:b:<c>", status=2).stderr
