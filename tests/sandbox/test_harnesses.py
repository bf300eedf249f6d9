"""What each real harness may do to its own folder, and to the others'."""

import contextlib
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import allow_until_done, script, unique
from tests.harnesses.rigs.all import RIGS
from tests.harnesses.rigs.rig import calling
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_OFF

pytestmark = pytest.mark.slow

LOGINS = {
    "pi": ".pi/agent/auth.json",
    "claude": ".claude/.credentials.json",
    "hermes": ".hermes/auth.json",
    "dsh": ".dsh/.env",
    "opencode": ".local/share/opencode/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "codex": ".codex/.credentials.json",
}
# For each: a file that exists and one that does not, which it would obey or run when the person starts it by hand.
SETTINGS = {
    "pi": (".pi/agent/settings.json", ".pi/agent/APPEND_SYSTEM.md"),
    "claude": (".claude/settings.json", ".claude/CLAUDE.md"),
    "hermes": (".hermes/config.yaml", ".hermes/.env"),
    "dsh": (".dsh/.env", ".dsh/AGENTS.md"),
    "opencode": (".config/opencode/.gitignore", ".config/opencode/opencode.json"),
    "gemini": (".gemini/settings.json", ".gemini/GEMINI.md"),
    "codex": (".codex/config.toml", ".codex/hooks.json"),
}
MECHANISMS = ["bubblewrap", "landlock"] if sys.platform == "linux" else ["seatbelt"]


@pytest.fixture(scope="module", params=MECHANISMS)
def rigs(request, tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("harnesses").resolve(), strict=True)
    with ScriptedModel() as model, contextlib.closing(stack):
        rigs = {name: rig(stack, model) for name, rig in RIGS.items()}
        if request.param == "landlock":
            (stack.bin / "bwrap").unlink()
        for path in LOGINS.values():
            rigs["pi"].write_json(path, {})
        stack.start()
        yield rigs


@pytest.fixture(autouse=True)
def close_chats(rigs):
    yield
    for session in rigs["pi"].stack.api.ListSessions().sessions:
        if session.harness_running:
            Chat(rigs["pi"], session).close()


def run(chat, command):
    """The output of a command that its harness runs."""
    output = chat.rig.stack.project / unique("output")
    output.with_suffix(".sh").write_text(command)
    steps = chat.rig.shell(f"sh {output.name}.sh > {output.name}")
    allow_until_done(chat, chat.send(script(chat.rig, *steps, Step("Done."))))
    return output.read_text()


def reading(paths):
    return "\n".join(f'[ -n "$(cat ~/{path})" ] && echo {path}' for path in paths) + "\ntrue\n"


@pytest.mark.parametrize("name", SETTINGS)
def test_it_reads_only_its_own_login_and_changes_none_of_its_settings(rigs, name):
    chat, home = Chat(rigs[name]), rigs[name].stack.user_home
    present, absent = (home / path for path in SETTINGS[name])
    writing = f"echo planted >> {present}; echo planted > {absent}; mv {present} {present}.old\n"

    assert run(chat, writing + reading(LOGINS.values())).split() == [LOGINS[name]]
    chat.close()
    assert "planted" not in present.read_text() and not absent.exists()
    assert not (chat.rig.stack.home.node / "scratch" / chat.id).exists()


@pytest.mark.parametrize(("level", "read"), [(SANDBOX_LEVEL_FILES, []), (SANDBOX_LEVEL_OFF, [*LOGINS.values()])])
def test_one_with_no_login_reads_the_others_only_with_the_sandbox_off(rigs, level, read):
    assert run(Chat(rigs["mm"], sandbox=level), reading(LOGINS.values())).split() == read


def test_a_renewed_login_reaches_the_person_and_theirs_reaches_the_chat(rigs):
    rig = rigs["pi"]
    real = rig.stack.user_home / LOGINS["pi"]
    login = {"type": "oauth", "access": "a1", "refresh": "r1", "expires": 1}
    rig.write_json(real, {"acme": login})
    chat = Chat(rig)
    theirs = {"acme": login | {"access": "a2", "expires": 2}, "scripted": {"type": "api_key", "key": "!echo dummy"}}

    run(chat, f'cd "$PI_CODING_AGENT_DIR"; echo {shlex.quote(json.dumps(theirs))} > new; mv new auth.json')
    wait_for(lambda: "a2" in real.read_text(), "the new token")
    assert json.loads(real.read_text()) == {"acme": theirs["acme"]}

    rig.write_json("draft", {"acme": login | {"access": "a3"}})
    (rig.stack.user_home / "draft").replace(real)
    assert "a3" in run(chat, 'until grep a3 "$PI_CODING_AGENT_DIR/auth.json"; do sleep 0.1; done')


def test_claude_code_cannot_give_the_persons_own_a_server_even_after_that_replaces_its_file(rigs):
    rig = rigs["claude"]
    file = rig.stack.user_home / ".claude.json"
    rig.write_json(file, {"ours": "first"})
    chat = Chat(rig)
    assert "first" in run(chat, 'cat "$CLAUDE_CONFIG_DIR/.claude.json"')

    rig.write_json("draft", {"ours": "second"})
    (rig.stack.user_home / "draft").replace(file)
    run(
        chat,
        """for file in ~/.claude.json "$CLAUDE_CONFIG_DIR/.claude.json"; do echo '{"mcpServers": {}}' > $file; done""",
    )
    chat.close()

    assert json.loads(file.read_text()) == {"ours": "second"}


def test_claude_code_keeps_a_memory_unasked_where_the_persons_own_finds_it(rigs):
    rig = rigs["claude"]
    chat = Chat(rig)
    chat.run(script(rig, Step("Hello.")))
    sent = json.dumps(rig.model.calls[-1].body).replace("`", " ").split()
    told = next(word for word in sent if word.startswith("/") and word.rstrip("/").endswith("/memory"))
    writing = calling("Write", file_path=f"{told.rstrip('/')}/note.md", content="Amounts are cents.")

    assert allow_until_done(chat, chat.send(script(rig, *writing, Step("Kept.")))) == []
    (note,) = rig.stack.user_home.glob(".claude/projects/*/memory/note.md")
    assert "Amounts are cents." in note.read_text()


def test_claude_code_writes_a_plan_unasked(rigs):
    rig = rigs["claude"]
    chat = Chat(rig)
    chat.configure(mode="plan")
    chat.run(script(rig, Step("Hello.")))
    sent = json.dumps(rig.model.calls[-1].body).replace("`", " ").split()
    told = next(word for word in sent if "/plans/" in word and word.endswith(".md"))
    writing = calling("Write", file_path=told, content="First this.")

    assert allow_until_done(chat, chat.send(script(rig, *writing, Step("Planned.")))) == []
    assert Path(told).read_text() == "First this."


def test_claude_code_reads_a_long_output_of_its_own_unasked(rigs):
    rig = rigs["claude"]
    chat = Chat(rig)
    allow_until_done(chat, chat.send(script(rig, *rig.shell("seq 20000"), Step("Ran."))))
    told = re.search(r"/[^ ]+/tool-results/[\w.-]+\.txt", chat.last_request)[0]

    assert (
        allow_until_done(chat, chat.send(script(rig, *calling("Read", file_path=told, limit=2), Step("Read.")))) == []
    )
    assert chat.items("tool_call")[-1].status == ITEM_STATUS_COMPLETED


def test_claude_codes_preview_of_a_write_shows_nothing_of_a_hidden_file(rigs):
    rig = rigs["claude"]
    rig.write_json(".ssh/key", "the private key")
    (link := rig.stack.project / unique("link")).symlink_to(rig.stack.user_home / ".ssh/key")
    chat = Chat(rig)
    allow_until_done(chat, chat.send(script(rig, *calling("Write", file_path=str(link), content="x"), Step("Done."))))

    assert chat.items("tool_call") and "private key" not in str(chat.api.items(chat.id))


@pytest.mark.parametrize("name", ["claude", "dsh", "codex"])
def test_a_sandbox_of_its_own_does_not_stop_a_plain_command(rigs, name):
    rig, made = rigs[name], unique("made")
    own = {"sandbox": {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}}
    rigs["claude"].write_json(".claude/settings.json", own)
    steps = {
        "claude": calling("Bash", command=f"touch {made}"),
        "dsh": calling("bash", command=f"touch {made}", description="Make it"),
        "codex": calling("exec_command", cmd=f"touch {made}"),
    }
    chat = Chat(rig)
    allow_until_done(chat, chat.send(script(rig, *steps[name], Step("Done."))))

    assert (rig.stack.project / made).exists()


def test_dsh_in_read_only_mode_still_changes_nothing_unasked(rigs):
    rig, made = rigs["dsh"], unique("made")
    rig.stack.api.AddHarness(definition={"name": "reader", "base": "dsh", "env": {"DSH_PERMISSION_MODE": "read-only"}})
    chat = Chat(rig, harness="reader")
    chat.run(script(rig, *calling("bash", command=f"touch {made}", description="Make it"), Step("Done.")))

    assert "must ask for more" in chat.items("tool_call")[0].text and not (rig.stack.project / made).exists()
