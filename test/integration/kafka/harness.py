"""A broker, a consumer's view of it, and the programs between it and a database."""

import itertools
import json
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)

from support.programs import BUILD, CHANGELOG, PATIENCE, ROOT, run, wait_until
from support.slot import lsn_number

CHANGELOG_KAFKA = BUILD / "changelog-kafka"
BROKER_SCRIPT = ROOT / "scripts" / "kafka-broker"
QUICK_JAVA = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def maven_jars(*artifacts):
    """Not through `run`, because the first download may take longer than its patience."""
    command = [ROOT / "scripts" / "maven-jars", *artifacts]
    return Path(subprocess.check_output(command, text=True).strip())


@dataclass
class Record:
    topic: str
    partition: int
    raw_key: bytes | None
    raw_value: bytes | None
    headers: dict

    @property
    def key(self):
        return None if self.raw_key is None else json.loads(self.raw_key)

    @property
    def value(self):
        return None if self.raw_value is None else json.loads(self.raw_value)

    @property
    def position(self):
        return lsn_number(self.headers["changelog.lsn"]), int(self.headers["changelog.seq"])


class Broker:
    def __init__(self, *flags):
        self.folder = Path(tempfile.mkdtemp(prefix="pg_changelog.kafka."))
        self.start(*flags)
        self._prefixes = itertools.count(1)

    def start(self, *flags):
        command = [BROKER_SCRIPT, "start", *flags, self.folder]
        self.address = subprocess.check_output(command, text=True).strip()
        self.settings = {"bootstrap.servers": self.address, "log_level": 0}

    def control(self, action):
        run(BROKER_SCRIPT, action, self.folder)

    def new_prefix(self):
        return f"p{next(self._prefixes)}"

    def create_topic(self, name, **config):
        admin = AdminClient(self.settings)
        admin.create_topics([NewTopic(name, 1, config=config)])[name].result(PATIENCE)
        wait_until(lambda: name in admin.list_topics(timeout=PATIENCE).topics, name)

    def configure_topic(self, name, setting, value):
        admin = AdminClient(self.settings)
        entry = ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", name, incremental_configs=[entry])
        admin.incremental_alter_configs([topic])[topic].result(PATIENCE)
        wait_until(
            lambda: admin.describe_configs([topic])[topic].result()[setting].value == value, setting
        )

    def topics(self, prefix):
        listed = AdminClient(self.settings).list_topics(timeout=PATIENCE).topics
        return {name: topic for name, topic in listed.items() if name.startswith(prefix + ".")}

    def consumer(self, isolation="read_committed"):
        own = {
            "group.id": "test",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.wait.max.ms": 10,
        }
        return Consumer(self.settings | own)

    def partitions(self, prefix):
        topics = self.topics(prefix).items()
        return [TopicPartition(name, n, 0) for name, topic in topics for n in topic.partitions]

    def ends(self, prefix, isolation="read_uncommitted"):
        consumer = self.consumer(isolation)
        try:
            return {
                (each.topic, each.partition): consumer.get_watermark_offsets(each, PATIENCE)[1]
                for each in self.partitions(prefix)
            }
        except KafkaException:  # A new topic has no leader yet.
            return {}
        finally:
            consumer.close()

    def read(self, prefix):
        """All that is committed, by topic and partition. It waits for open transactions to end."""
        if not self.partitions(prefix):
            return []
        ends = wait_until(lambda: self.ends(prefix), "the partitions' leaders")
        consumer = self.consumer()
        consumer.assign([TopicPartition(*place, 0) for place in ends])
        records = []

        def has_all():
            for message in consumer.consume(10000, 0.02):
                place = message.topic(), message.partition()
                if not message.error():
                    headers = {name: text.decode() for name, text in message.headers() or []}
                    records.append(Record(*place, message.key(), message.value(), headers))
                elif message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
                elif message.offset() >= ends.get(place, 0):
                    ends.pop(place, None)
            return not ends

        try:
            wait_until(has_all, "the end of each partition")
        finally:
            consumer.close()
        return sorted(records, key=lambda record: (record.topic, record.partition))


class Background:
    """A running program whose standard error can be watched."""

    def __init__(self, command, file, env=None):
        self.file = file
        with open(file, "wb") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )

    @property
    def said(self):
        return self.file.read_text(errors="replace")

    def wait_for(self, condition, what):
        def check():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, f"it ended before {what}:\n{self.said}"
            return result

        return wait_until(check, what)

    def wait_until_said(self, words):
        self.wait_for(lambda: words in self.said, repr(words))

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def wait(self, patience=PATIENCE):
        return self.process.wait(patience)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        """With its children: spark-submit has several."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.wait()


class Pipeline:
    """A database, its log, and a topic prefix."""

    def __init__(self, db, broker, folder):
        self.db, self.broker, self.folder = db, broker, folder
        self.log = folder / "log"
        self.prefix = broker.new_prefix()
        self._started = []

    def capture_command(self, *flags):
        return [CHANGELOG, "capture", "--slot", self.db.name, "--log", self.log, *flags]

    def capture(self, *flags):
        run(*self.capture_command("--once", *flags), env=self.db.env)

    def command(self, *flags):
        where = ["--log", self.log, "--brokers", self.broker.address]
        return [CHANGELOG_KAFKA, *where, "--topic-prefix", self.prefix, *flags]

    def send(self, *flags, status=0):
        """Run changelog-kafka --once, and return its standard error."""
        return run(*self.command("--once", *flags), status=status).stderr

    def read(self):
        return self.broker.read(self.prefix)

    def deliver(self, *flags):
        self.capture()
        self.send(*flags)
        return self.read()

    def spawn(self, command, env=None):
        file = self.folder / f"output{len(self._started)}"
        self._started.append(Background(command, file, env or self.db.env))
        return self._started[-1]

    def start(self, *flags):
        return self.spawn(self.command(*flags))

    def pgbench(self, *flags):
        return self.spawn([self.db.server.bin / "pgbench", *flags])

    def close(self):
        for program in self._started:
            program.kill()
