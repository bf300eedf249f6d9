"""Profiles, and moving a chat between real harnesses, as a person does it with `trussctl`."""

import json
import subprocess

import pytest

from tests.harnesses.rigs.claude import ClaudeRig
from tests.harnesses.rigs.pi import PiRig
from tests.support.scripted_model import Step


@pytest.fixture
def ctl(bare_stack, model):
    """`trussctl` on a host that has pi and Claude Code. It returns what was printed."""
    PiRig(bare_stack, model)
    ClaudeRig(bare_stack, model)
    bare_stack.start()
    return lambda *args: bare_stack.trussctl(*args).stdout.strip()


def sent(model, script):
    return next(call.body for call in model.calls if call.script == script)


@pytest.mark.slow
def test_a_chat_goes_from_pi_to_claude_code_and_back(ctl, model):
    on_pi = ctl("run", "-H", "pi", "--detach", f"Pick a fruit. {model.script('one', Step('Quince.'))}")
    ctl("session", "send", on_pi, model.script("two", Step("Medlar.")))

    on_claude = ctl("session", "fork", on_pi, "-H", "claude", "--at", "1")
    assert "Agent: Quince." in ctl("session", "log", on_claude)
    assert ctl("session", "send", on_claude, model.script("three", Step("Sloe."))) == "Sloe."
    told = json.dumps(sent(model, "three"))
    assert "Pick a fruit." in told and "Quince." in told and "Medlar." not in told

    back = ctl("session", "fork", on_claude, "-H", "pi")
    ctl("session", "send", back, model.script("four", Step("Damson.")))
    ctl("session", "send", back, model.script("five", Step("Done.")))
    told = json.dumps(sent(model, "five"))
    assert [told.count(fruit) for fruit in ("Quince.", "Sloe.", "Damson.")] == [1, 1, 1]
    exported = ctl("session", "export", back, "--format", "markdown")
    assert all(f"## Agent\n\n{fruit}" in exported for fruit in ("Quince.", "Sloe.", "Damson."))


@pytest.mark.slow
def test_a_profile_keeps_its_own_chats_through_hand_back_and_import(ctl, model, bare_stack):
    variable = "CLAUDE_CONFIG_DIR=${HOME}/work account"
    ctl(
        "harness",
        "add",
        "work",
        "--base",
        "claude",
        "--env",
        variable,
        "-m",
        "sonnet",
        "--",
        "--append-system-prompt=Be brief.",
    )
    first = ctl("run", "-H", "work", "--detach", model.script("one", Step("Quince.")))
    ctl("session", "wait", first)
    request = sent(model, "one")
    assert request["model"] == ClaudeRig.other_model[1] and "Be brief." in json.dumps(request)

    ctl("session", "close", first)
    by_hand = f"{ctl('session', 'native', first)} -p '{model.script('two', Step('Medlar.'))}'"
    options = {"env": bare_stack.env, "cwd": "/", "stdin": subprocess.DEVNULL, "text": True, "timeout": 120}
    assert subprocess.check_output(by_hand, shell=True, **options).strip() == "Medlar."
    ctl("session", "delete", first)

    assert ctl("session", "import", "-H", "claude", "-q") == ""
    (stored,) = (bare_stack.user_home / "work account").glob("projects/*/*.jsonl")
    with stored.open("a") as file:
        file.write('{"type": "user", "mess')
    assert ctl("session", "import", "-q") == stored.stem
    importing = bare_stack.trussctl("session", "import", stored.stem[:8])
    copy = importing.stdout.strip()
    assert "1 of the stored records" in importing.stderr
    assert ctl("session", "import", "--all") == copy == ctl("session", "list", "-q")
    log = ctl("session", "log", copy)
    assert "Medlar." in log and "half written" in log

    ctl("session", "send", copy, model.script("three", Step("Sloe.")))
    request = sent(model, "three")
    assert request["model"] == ClaudeRig.other_model[1]
    assert "Quince." in json.dumps(request) and "Medlar." in json.dumps(request)
