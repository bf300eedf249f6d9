"""Settings, skills and mentions: what mm reads from the files and words that people write."""

import os
import re
from pathlib import Path

import pytest

from truss_mm import AgentError
from truss_mm.config import load_config
from truss_mm.mentions import mentioned
from truss_mm.skills import find_skills


@pytest.fixture(autouse=True)
def scrubbed(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AGENT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MM_HOME", str(tmp_path / "own"))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_each_source_of_settings_wins_over_the_one_before(tmp_path, monkeypatch):
    def model(argument=None):
        return load_config(argument, tmp_path).settings.model

    assert model() == ""
    write(tmp_path / "own/agent.yaml", "model: user")
    assert model() == "user"
    write(tmp_path / "agent.yaml", "model: folder")
    assert model() == "folder"
    monkeypatch.setenv("AGENT_CONFIG", str(write(tmp_path / "named.yaml", "model: named")))
    assert model() == "named"
    assert model(write(tmp_path / "given.yaml", "model: given")) == "given"
    monkeypatch.setenv("AGENT_MODEL", "variable")
    assert model(tmp_path / "given.yaml") == "variable"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_gives_the_same_settings(tmp_path, encoding):
    write(tmp_path / "agent.yaml", "provider: Ollama\r\nmodel: 3.10  \r\ncontextWindow: 4096\r\n".encode(encoding))
    config = load_config(None, tmp_path)
    assert (config.base_url, config.settings.model) == ("http://localhost:11434/v1", "3.10")
    assert config.settings.context_window == 4096


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("modle: x", "Did you mean `model`"),
        ("contextWindow: lots", "`contextWindow` cannot be 'lots'"),
        ("provider: acme", "The providers are"),
        ("baseUrl: localhost:80", "Expected an address"),
        ("model: a\nmodel: b", "line 2: `model` is set twice"),
        ("model: [", "not YAML"),
        (b"model: caf\xe9", "not UTF-8"),
        ("apiKey: sk-secret", "a key is never stored"),
        ("apiKeyEnv: sk-secret", "must be the name of a variable"),
        ("provider: openai\nbaseUrl: https://example.invalid/v1\napiKeyEnv: KEY", "would send $KEY"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_its_file(tmp_path, content, cause):
    file = write(tmp_path / "agent.yaml", content)
    with pytest.raises(AgentError, match=re.escape(cause)) as refusal:
        load_config(None, tmp_path)
    assert str(file) in str(refusal.value)
    assert "sk-secret" not in str(refusal.value)


def test_a_relative_skills_folder_is_from_here_or_under_acp_from_the_file(tmp_path):
    file = write(tmp_path / "elsewhere/agent.yaml", "skillsDir: lore")
    assert load_config(file, tmp_path).skills_dir == tmp_path / "lore"
    assert load_config(file, tmp_path, acp=True).skills_dir == tmp_path / "elsewhere/lore"


def test_skills_come_in_both_layouts_and_a_flat_one_wins(tmp_path):
    write(tmp_path / "deploy.md", "\ufeff---\r\ndescription: Flat\r\n---\r\n")
    write(tmp_path / "deploy/SKILL.md", "---\ndescription: Nested\n---\n")
    write(tmp_path / "review/SKILL.md", "---\nDescription: Use when: asked\n---\n")
    write(tmp_path / "bare.md", "No front matter")
    catalogue = find_skills(tmp_path)
    assert {name: skill.description for name, skill in catalogue.skills.items()} == {
        "deploy": "Flat",
        "review": "Use when: asked",
    }
    assert ["bare.md" in problem for problem in catalogue.problems] == [True]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("see @a.py, then (@src)", ["a.py", "src"]),
        ('@"two words.md" @a.py @a.py', ["two words.md", "a.py"]),
        ("@~/notes and @ROOT/a.py", ["home/notes", "a.py"]),
        ("me@a.py @missing @ @~nobody/x", []),
    ],
)
def test_only_a_path_that_exists_is_a_mention(tmp_path, text, paths):
    for name in ("a.py", "src/b.py", "two words.md", "home/notes"):
        write(tmp_path / name, "")
    assert mentioned(text.replace("ROOT", str(tmp_path)), tmp_path) == [tmp_path / Path(path) for path in paths]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (name, "agent.yaml")
            for name in ("agent.yml", ".agent.yaml", "agent.yaml.txt", "AGENT.YML", "own/agent.yml")
        ),
        *((name, "AGENTS.md") for name in ("AGENT.md", "agents.md.txt")),
    ],
)
def test_a_file_that_is_almost_one_of_its_own_is_named(tmp_path, name, meant):
    file = write(tmp_path / name, "model: missed")
    config = load_config(None, tmp_path)
    assert config.problems == (f"{file} is not read. If it is meant for mm, name it {meant}.",)
    assert config.settings.model == ""

    write(file.with_name(meant), "")
    assert load_config(None, tmp_path).problems == ()


def test_only_a_variable_that_is_almost_one_of_its_own_is_named(tmp_path, monkeypatch):
    for name in ("AGENT_BASEURL", "AGENT_TOOLSDIRECTORY", "AGENT_NAME", "AGENT_MODEL"):
        monkeypatch.setenv(name, "x")
    assert load_config(None, tmp_path).problems == ("$AGENT_BASEURL is not read. Did you mean $AGENT_BASE_URL?",)
