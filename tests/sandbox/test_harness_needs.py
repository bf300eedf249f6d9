"""What a harness's own settings open in its sandbox, and what comes back from its copy of a login."""

import contextlib
import json
from dataclasses import replace

import pytest

from tests.harnesses.rigs.all import ENTRIES
from truss_agent.features.sessions.logins import Login, renewed
from truss_agent.harnesses.catalog.declarations import Declaration
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.catalog.needs import Needs, logins_of, model_hosts
from truss_agent.harnesses.records import read_records
from truss_api.v1.harness_pb2 import Harness

URL = "https://models.example.com/v1"
JSONC = '{"provider": {"a": {"options": {"baseURL": "HERE"}}, // a comment\n}}'.replace("HERE", URL)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path.resolve()


def located(name, home, files=None, **env):
    for path, content in (files or {}).items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(content if isinstance(content, str) else json.dumps(content))
    env = {"HOME": str(home), "PATH": "", **env}
    return Located(Declaration(name, ENTRIES[name]), Harness(name=name), ENTRIES[name].command, env)


@pytest.mark.parametrize(
    ("name", "files", "env", "hosts"),
    [
        ("claude", {}, {}, ["api.anthropic.com", "platform.claude.com"]),
        ("claude", {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": URL}}}, {"ANTHROPIC_API_KEY": "x"}, [URL]),
        ("pi", {".pi/agent/models.json": {"providers": {"own": {"baseUrl": URL}}}}, {}, [URL]),
        ("pi", {".pi/agent/auth.json": {"groq": {}}}, {"XAI_API_KEY": "x"}, ["api.x.ai", "api.groq.com"]),
        ("pi", {".pi/agent/models.json": "{broken"}, {}, []),
        ("hermes", {".hermes/config.yaml": "model: {provider: openrouter}"}, {}, ["openrouter.ai"]),
        ("dsh", {}, {}, ["api.deepseek.com"]),
        ("opencode", {".config/opencode/opencode.jsonc": JSONC}, {}, ["models.dev", URL]),
        ("gemini", {}, {"GOOGLE_GEMINI_BASE_URL": URL}, [URL]),
        ("codex", {".codex/config.toml": f'model_provider = "a"\nmodel_providers.a.base_url = "{URL}"'}, {}, [URL]),
        ("codex", {}, {}, ["api.openai.com", "chatgpt.com", "auth.openai.com"]),
        ("mm", {"mm/agent.yaml": "provider: Ollama"}, {"MM_HOME": "~/mm"}, ["localhost:11434"]),
        ("mm", {}, {"AGENT_BASE_URL": URL}, [URL]),
    ],
)
def test_the_hosts_of_its_model(home, name, files, env, hosts):
    assert model_hosts(located(name, home, files, **env)) == hosts


@pytest.mark.parametrize(
    ("env", "opened"),
    [
        ({"AWS_ACCESS_KEY_ID": "x"}, False),
        ({"CLAUDE_CODE_USE_BEDROCK": "0"}, False),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_BEARER_TOKEN_BEDROCK": "x"}, False),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, True),
    ],
)
def test_a_clouds_login_is_only_for_a_harness_that_needs_it(home, env, opened):
    policy = Needs.of(located("claude", home, {".claude/settings.json": {"env": env}})).policy()

    assert (home / ".aws" in policy.readable) == ("AWS_SECRET_ACCESS_KEY" in policy.kept_variables) == opened


def test_a_projects_variables_open_nothing(home):
    harness = located("claude", home)
    planted = {"CLAUDE_CONFIG_DIR": str(home / "planted"), "CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": URL}
    in_project = harness.with_project_environment(harness.env | planted)

    assert Needs.of(in_project).policy() == Needs.of(harness).policy()
    assert model_hosts(in_project) == model_hosts(harness)
    assert Needs.of(replace(harness, env=in_project.env)).policy() != Needs.of(harness).policy()


def test_a_link_in_its_state_opens_and_hides_nothing(home):
    harness = located("opencode", home, {".local/share/opencode/log": "", ".ssh/key": "secret"})
    (home / ".local/share/opencode/auth.json").symlink_to(home / ".ssh/key")
    policy = Needs.of(harness).policy()

    assert home / ".ssh/key" not in policy.readable | policy.writable | logins_of([harness])


def test_a_stored_chat_is_not_read_through_a_link(home):
    (home / "secret").write_text('{"key": "secret"}\n')
    (home / "chat.jsonl").symlink_to(home / "secret")
    problems = []

    assert list(read_records(home / "chat.jsonl", problems)) == [] and len(problems) == 1


def test_only_tokens_and_times_come_back_from_a_login():
    login = {"o": {"accessToken": "a1", "expiresAt": 1, "url": "a.example"}, "pool": [{"refresh": "r1", "key": "k"}]}
    theirs = {"o": {"accessToken": "a2", "expiresAt": 2, "url": "b.example"}, "pool": [{"refresh": "r2", "key": "!x"}]}

    assert renewed(login, theirs | {"added": {"access": "x"}}) == {
        "o": {"accessToken": "a2", "expiresAt": 2, "url": "a.example"},
        "pool": [{"refresh": "r2", "key": "k"}],
    }
    for harmful in ({}, [], {"o": {"accessToken": ""}}, {"o": {"accessToken": "!x"}}, {"o": {"accessToken": {}}}):
        assert renewed(login, harmful) == login


def test_a_link_in_place_of_its_login_is_neither_read_nor_written(home):
    real, copy, other = home / "real", home / "copy", home / "other"
    for path, token in ((real, "a1"), (copy, "a1"), (other, "hidden")):
        path.write_text(json.dumps({"access": token}))
    with contextlib.closing(Login(real, copy)) as login:
        copy.unlink()
        copy.symlink_to(other)
        login.keep_in_step()
        assert "a1" in real.read_text()

        real.write_text('{"access": "a2"}')
        login.keep_in_step()
    assert "a2" in copy.read_text() and "hidden" in other.read_text()
