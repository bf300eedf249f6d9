"""A harness's name is its own, and its key is never the hub's."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import fake_agent
from truss_api.errors import Reason, TrussError
from truss_api.manifest import MANIFEST_NAME
from truss_api.v1.harness_pb2 import AddHarnessRequest, Harness, HarnessDefinition
from truss_server.fleet.harnesses.keys import refuse_keys

KEY = "sk-ant-" + "a1" * 20
PLAIN_KEY = "0f" * 16


def harness(stack, name):
    return next(each for each in stack.api.ListHarnesses().harnesses if each.name == name)


def refusal(call, **fields):
    with pytest.raises(TrussError) as raised:
        call(**fields)
    return raised.value


def plugin(folder, name, more=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST_NAME).write_text(
        f'[[harness]]\nname = "{name}"\ncommand = {json.dumps(fake_agent.COMMAND)}\n{more}'
    )
    return str(folder)


def home_of_first_release(stack, *definitions):
    """With these as it would have stored them, and a deleted copy of each in the file's free pages."""
    with tarfile.open(Path(__file__).parents[1] / "releases/0.1.0/home.tar.gz") as archive:
        archive.extractall(stack.home.root, filter="data")
    for address in (stack.home.grpc_address, stack.home.web_url, stack.home.sandbox_port):
        address.path.unlink()
    with closing(sqlite3.connect(stack.home.hub / "truss.db")) as database, database:
        database.execute("PRAGMA secure_delete = OFF")
        [host] = database.execute("SELECT id FROM hosts").fetchone()
        for each in definitions:
            row = Harness(id=f"{host}/{each.name}", name=each.name, host_id=host, definition=each)
            database.execute("INSERT INTO harness_definitions VALUES ('gone', ?)", [each.SerializeToString() * 500])
            database.execute("REPLACE INTO harness_definitions VALUES (?, ?)", (each.name, each.SerializeToString()))
            database.execute("DELETE FROM harness_definitions WHERE name = 'gone'")
            database.execute(
                "REPLACE INTO harnesses VALUES (NULL, ?, 1, ?, ?, ?)", (row.id, host, row.name, row.SerializeToString())
            )
            database.execute(
                "INSERT INTO events VALUES (NULL, 0, NULL, 'trussctl', 'AddHarnessRequest', 'harness', '', '', ?)",
                [AddHarnessRequest(definition=each).SerializeToString()],
            )


def test_a_name_that_is_taken_is_refused(stack, tmp_path):
    api = stack.api
    api.AddPlugin(folder=plugin(tmp_path / "acme", "acme"))
    plugin(stack.home.plugins / "by-hand", "handmade")
    api.AddHarness(definition={"name": "work", "base": "claude"})
    taken = [
        {"name": "pi", "base": "pi", "env": {"PI_CODING_AGENT_DIR": "/elsewhere"}},
        {"name": "pi", "base": "claude"},
        {"name": "mm", "command": ["other"]},
        {"name": "handmade", "command": ["other"]},
        {"name": "work", "base": "pi"},
    ]
    assert {refusal(api.AddHarness, definition=each).reason for each in taken} == {Reason.NAME_TAKEN}
    for name in ("pi", "acme"):
        assert refusal(api.AddPlugin, folder=plugin(tmp_path / "copy", name)).reason == Reason.NAME_TAKEN
    assert not harness(stack, "pi").HasField("definition") and not (stack.home.plugins / "copy").exists()

    api.AddHarness(definition={"name": "work", "base": "claude", "default_model": "sonnet"})
    api.AddHarness(definition={"name": "mm", "base": "mm", "env": {"AGENT_PROVIDER": "scripted"}})
    api.AddPlugin(folder=str(tmp_path / "acme"))
    meant = api.AddPlugin(folder=plugin(tmp_path / "copy", "pi", "replaces = true")).plugin
    assert "It replaces the pi that you have" in meant.asks
    api.SetPluginEnabled(name="copy", enabled=True, digest=meant.digest)
    api.RescanHarnesses()
    assert harness(stack, "work").default_model == "sonnet"
    assert [(each.available, each.warning) for each in (harness(stack, "mm"), harness(stack, "pi"))] == [(True, "")] * 2


@pytest.mark.slow
def test_one_that_has_a_taken_name_already_keeps_it_and_says_what_it_hides(bare_stack):
    home_of_first_release(bare_stack, HarnessDefinition(name="pi", command=fake_agent.COMMAND))
    plugin(bare_stack.home.plugins / "mine", "claude")
    stack = bare_stack.start()

    assert stack.trussctl("run", "-H", "pi", "hi").stdout.strip() == "echo: hi"
    advice = stack.trussctl("doctor", check=False).stdout
    assert "It hides the built-in pi. Add it under another name" in advice
    assert "It hides the built-in claude. Rename it in" in advice
    stack.trussctl("harness", "remove", "pi")
    assert harness(stack, "pi").title == "pi" and not harness(stack, "pi").HasField("definition")


@pytest.mark.parametrize(
    "fields",
    [
        {"env": {"ANTHROPIC_API_KEY": PLAIN_KEY}},
        {"env": {"pgpassword": "hunter"}},
        {"env": {"ANYTHING": KEY}},
        {"env": {"A_TOKEN": f"${{WORK:-{PLAIN_KEY}}}"}},
        {"env": {"HTTPS_PROXY": "http://me:hunter@proxy.invalid"}},
        {"env": {"URL": f"https://api.invalid/v1?key={PLAIN_KEY}"}},
        {"env": {"ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {PLAIN_KEY}"}},
        {"env": {"CONFIG": json.dumps({"apiKey": PLAIN_KEY})}},
        {"args": ["--api-key", PLAIN_KEY]},
        {"args": ["--api-key=hunter"]},
        {"command": ["env", "ACME_KEY=hunter", "acme"]},
    ],
)
def test_a_key_is_refused_without_being_repeated(fields):
    message = refusal(refuse_keys, definition=HarnessDefinition(**fields)).message
    assert "looks like a key" in message and not any(key in message for key in (KEY, PLAIN_KEY, "hunter"))


def test_what_is_no_key_is_taken():
    env = {
        "ANTHROPIC_API_KEY": "${WORK_KEY}",
        "ANTHROPIC_AUTH_TOKEN": "ollama",
        "OPENAI_API_KEY": "sk-no-key-required",
        "EMPTY_KEY": "",
        "AGENT_API_KEY_ENV": "OPENAI_API_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS": "${HOME}/gcp.json",
        "MAX_THINKING_TOKENS": "32000",
        "HEADERS": "Authorization: Bearer ${WORK_KEY}",
        "HTTPS_PROXY": "http://me:${PROXY_PASSWORD}@proxy.invalid:3128",
        "CODEX_CONFIG": json.dumps({"env_key": "OPENAI_API_KEY", "base_url": "http://localhost:8080/v1"}),
        "MONKEY": "business",
    }
    args = ["--api-key=${WORK_KEY}", "--token", "${WORK_KEY}", "--no-token", "--model", "task-planner-long-name-v2"]
    refuse_keys(HarnessDefinition(env=env, args=args, command=["/opt/truss_agent_of_mine/bin/acme"]))


def test_an_argument_can_name_a_key(bare_stack):
    bare_stack.env["WORK_KEY"] = KEY
    stack = bare_stack.start()
    script = 'echo "${1}" > given; shift; exec "$@"'
    stack.trussctl("harness", "add", "own", "--", "sh", "-c", script, "-", "--api-key=${WORK_KEY}", *fake_agent.COMMAND)
    stack.trussctl("run", "-H", "own", "hi")

    assert (stack.project / "given").read_text() == f"--api-key={KEY}\n"


@pytest.mark.slow
def test_keys_that_were_stored_leave_the_hub_and_go_on_working(bare_stack):
    script = 'echo "$A_KEY $1" > given; shift; exec "$@"'
    command = ["sh", "-c", script, "-", f"--token={PLAIN_KEY}", *fake_agent.COMMAND]
    twin = HarnessDefinition(name="my-own", command=command, env={"A_KEY": "another"})
    home_of_first_release(bare_stack, HarnessDefinition(name="my.own", command=command, env={"A_KEY": KEY}), twin)
    stack = bare_stack.start()

    for _ in range(2):
        (stack.project / "given").unlink(missing_ok=True)
        stack.trussctl("run", "-H", "my.own", "hi")
        assert (stack.project / "given").read_text() == f"{KEY} --token={PLAIN_KEY}\n"
        stack.api.AddHarness(definition=harness(stack, "my.own").definition)  # as the browser saves it
        stack.kill_hub()
        stack.start_hub()

    files = (path for path in stack.home.root.rglob("*") if path.is_file())
    holders = [path for path in files if any(key.encode() in path.read_bytes() for key in (KEY, PLAIN_KEY))]
    assert holders == [stack.home.kept_keys.path] and not holders[0].stat().st_mode & 0o077

    holders[0].unlink()  # as on another host
    assert "A_KEY needs ${KEY_my_2Eown__A_KEY}" in stack.trussctl("harness", "rescan").stdout
