"""What a token shows, and where the server listens."""

import http.client
import json
import ssl

import pytest

from serve.harness import next_event
from support.programs import changelog, run, wait_until

SECRETS = (b"secret", b"ssn", b"salaries", b"boss", b"memo")


@pytest.fixture
def token(served):
    served.db.sql("""CREATE EXTENSION pg_changelog;
        CREATE TABLE users (id int PRIMARY KEY, ssn text, name text);
        ALTER TABLE users REPLICA IDENTITY FULL; CREATE TABLE salaries (n text)""")
    served.commit(
        "INSERT INTO users VALUES (1, 'secret', 'a'); INSERT INTO salaries VALUES ('secret')",
        """SELECT pg_changelog_set_context('{"by": "boss"}'); UPDATE users SET ssn = 'secret2';
        SELECT pg_logical_emit_message(true, 'memo', 'secret')""",
        "UPDATE users SET name = 'b'",
        "ALTER TABLE users ADD ssn2 text DEFAULT 'secret'; TRUNCATE salaries; DELETE FROM users",
    )
    grant = ["-t", "users, t", "--exclude-columns", "users(ssn*)", "--subscribers", "a, b"]
    token = served.token("app", *grant)
    served.start("--tokens", served.tokens)
    return token


def in_frames(served, **request):
    frames = served.ask(format="frames", **request).body
    return frames + changelog("cat", "-", "--format", "jsonl", stdin=frames).stdout.encode()


def test_no_format_route_or_parameter_shows_more(served, token):
    changelog("subscribers", "--log", served.log, "add", "b", "--tables", "*")
    changelog("subscribers", "--log", served.log, "add", "boss")
    own = served.ask(token=token)
    expected = served.cat("-t", "users, t", "--exclude-columns", "users(ssn*)", "--no-messages")
    assert [c | {"context": 0} for c in own.changes] == [
        json.loads(line) | {"context": 0} for line in expected.splitlines()
    ]
    bodies = [served.ask(path, token=token).body for path in ("/v1/tables", "/metrics")]
    for query in {}, {"tables": "*"}, {"messages": "on"}, {"subscriber": "b"}, {"text": "on"}:
        bodies += [served.ask(token=token, **query).body, in_frames(served, token=token, **query)]
        bodies.append(served.ask(token=token, format="sse", until="latest", **query).body)
    assert all(bodies) and not [word for word in SECRETS for body in bodies if word in body]
    assert not served.ask(token=token, tables="salaries").body
    for watched in "users(ssn)", "users(nothing)", "users(s*)":
        assert served.ask(token=token, watch_columns=watched).body == own.body
    assert b'"changed":[],' in in_frames(served, token=token)

    served.ask(token=token, subscriber="boss", status=403)
    served.ack("boss", own.position, token=token, status=403)
    served.ack("b", own.position, token=token)


def test_messages_and_contexts_are_granted_apart(served, token):
    tokens = {flag: served.token(flag, "-t", "*", f"--{flag}") for flag in ("messages", "contexts")}
    served.hang_up("read 3 tokens")
    for flag, each in tokens.items():
        body = served.ask(token=each).body
        assert (b"memo" in body, b"boss" in body) == (flag == "messages", flag == "contexts")


def test_only_a_known_token_gets_in_and_none_is_written_down(served, token):
    for path in "/v1/changes", "/v1/tables", "/metrics", f"/{token}":
        for wrong in None, token[:-1], f"{token}0":
            assert served.ask(path, token=wrong, status=401).headers["WWW-Authenticate"]
    served.ask("/healthz")
    served.ask(token=token, access_token=token, status=400)
    served.ask(token=token, after=token, status=400)
    served.ask(token=token, tables="users", limit=1)
    wait_until(lambda: "app at 127.0.0.1: 200 /v1/changes tables=users limit=1: " in served.said)
    assert token[:-1] not in served.said + served.tokens.read_text()
    assert served.tokens.stat().st_mode & 0o077 == 0


def test_a_token_that_is_taken_away_ends_its_streams(served, token):
    events = served.send("/v1/changes", token=token, format="sse").getresponse()
    next_event(events)
    served.tokens.write_text(served.tokens.read_text() + "tabels = x\n")
    served.hang_up("line 7: unknown key; the earlier tokens stay in force")
    assert served.metric("tokens_stale", token=token) == 1
    served.tokens.write_text("# nobody\n")
    served.hang_up("read 0 tokens")
    with pytest.raises(http.client.IncompleteRead):
        events.read()
    served.ask(token=token, status=401)


def test_a_file_from_windows_works(served, token):
    text = served.tokens.read_text().replace("tables", "  Tables").replace("\n", " \r\n")
    served.tokens.write_text(f"; for the app\r\n{text.strip()}", encoding="utf-8-sig")
    served.hang_up("read 1 token ")
    assert served.ask(token=token).body


@pytest.mark.parametrize(
    "text, words",
    [
        ("tables = t", "line 1: expected [NAME]"),
        ("[a]\ntables = t", 'the token "a" has no hash'),
        (f"[a]\nhash = sha256:{64 * '0'}", 'the token "a" has no tables'),
        ("[a]\nhash = changelog_123", "line 2: hash is invalid"),
        ("[a]\ntables =", "nothing is named"),
        ("[a]\nexclude-columns = t(v)\nexclude-columns = u(v)", "given twice"),
        ("[a]\n[a]", "already a token"),
    ],
)
def test_a_bad_file_is_refused(served, text, words):
    served.tokens.write_text(text)
    flags = ["--log", served.log, "--listen", "127.0.0.1:0", "--tokens", served.tokens]
    said = changelog("serve", *flags, status=1).stderr
    assert words in said and "changelog_123" not in said


def test_without_tokens_only_this_machine_is_served(served):
    served.start()
    for host in "localhost", f"[::1]:{served.port}", "LOCALHOST:1":
        served.ask(headers={"Host": host, "Origin": "http://localhost:3000"})
    for host in "example.invalid", "127.0.0.1.example.invalid", "localhost.example.invalid:80":
        served.ask(headers={"Host": host}, status=403)
    served.ack("s", "0/1", headers={"Origin": "https://example.invalid"}, status=403)
    served.ask(headers={"Sec-Fetch-Site": "cross-site"}, status=403)


def test_away_from_loopback_it_needs_tokens_and_tls(served):
    """The log is missing, so that a broken guard could not start a server either."""
    served.token("app", "-t", "*")
    flags = ["serve", "--log", served.folder / "none", "--listen", "0.0.0.0:0"]
    assert "only on loopback" in changelog(*flags, status=2).stderr
    assert "without TLS" in changelog(*flags, "--tokens", served.tokens, status=2).stderr


def test_tls(served, token, monkeypatch):
    served.stop()
    key, certificate = served.folder / "key", served.folder / "certificate"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        *names,
        "-keyout",
        key,
        "-out",
        certificate,
    )
    served.start("--tokens", served.tokens, "--tls-cert", certificate, "--tls-key", key)
    trusting = ssl.create_default_context(cafile=certificate)
    connection = http.client.HTTPSConnection("127.0.0.1", served.port, context=trusting)
    connection.request("GET", "/v1/changes", headers={"Authorization": f"Bearer {token}"})
    assert b"users" in connection.getresponse().read()

    url = served.url.replace("http", "https")
    monkeypatch.setenv("CHANGELOG_TOKEN", token)
    assert "certificate" in changelog("cat", url, status=1).stderr
    monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
    assert "users" in changelog("cat", url).stdout
    flags = ["--log", served.log, "--listen", "127.0.0.1:0", "--tls-cert", key, "--tls-key", key]
    assert "in PEM" in changelog("serve", *flags, status=1).stderr
