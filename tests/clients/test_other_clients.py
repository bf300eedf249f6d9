"""Editors, shells, scripts and other people's tools."""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from acp import schema
from acp.connection import Connection

from tests.clients.driver import exit_status
from tests.support import pinned
from tests.support.cards import new_project
from tests.support.fake_agent import script
from tests.support.stack import SCRIPTS
from tests.support.waiting import wait_for
from truss_api.v1 import turn_pb2


class Editor:
    """It holds all that it is sent to the protocol's schema."""

    def __init__(self):
        self.updates, self.asked, self.choice = [], asyncio.Queue(), None

    async def handle(self, method, params, _):
        if method == "session/update":
            self.updates.append(schema.SessionNotification.model_validate(params).update)
            return None
        request = schema.RequestPermissionRequest.model_validate(params)
        self.asked.put_nowait(request)
        if not self.choice:
            await asyncio.Future()
        option = next(each for each in request.options if each.kind == self.choice)
        return {"outcome": {"outcome": "selected", "optionId": option.option_id}}

    def said(self, kind):
        return "".join(each.content.text for each in self.updates if each.session_update == f"{kind}_message_chunk")


@contextlib.asynccontextmanager
async def editing(cli, *flags):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(
        SCRIPTS / "trussctl", "acp", "-H", "fake", *flags, env=cli.stack.env, **pipes
    )
    editor = Editor()
    editor.link = Connection(editor.handle, process.stdin, process.stdout)
    await editor.link.send_request("initialize", {"protocolVersion": 1})
    yield editor
    process.stdin.close()
    assert await process.wait() == 0
    await editor.link.close()


@pytest.mark.slow
async def test_an_editors_chat_gets_a_worktree_and_is_listed_under_the_checkout(cli):
    project = new_project(cli.folder / "shop")
    async with editing(cli, "-w") as editor:
        made = await editor.link.send_request("session/new", {"cwd": project.root, "mcpServers": []})
        listed = await editor.link.send_request("session/list", {"cwd": project.root})
    assert [each["sessionId"] for each in listed["sessions"]] == [made["sessionId"]]
    assert cli.api.GetWork(worktree_id=made["sessionId"]).work.root == project.root


async def test_an_editor_prompts_permits_cancels_lists_and_loads(cli):
    where = {"cwd": str(cli.folder), "mcpServers": []}
    async with editing(cli) as editor:
        own = {"sessionId": (await editor.link.send_request("session/new", where))["sessionId"]}

        def prompt(*steps):
            text = {"type": "text", "text": script(*steps)}
            return asyncio.create_task(editor.link.send_request("session/prompt", {**own, "prompt": [text]}))

        editor.choice = "allow_once"
        assert await prompt({"say": "one "}, {"shell": "echo ran"}, {"say": "two"}) == {"stopReason": "end_turn"}
        assert (await editor.asked.get()).tool_call.title == "echo ran"
        tool = [each for each in editor.updates if each.session_update.startswith("tool_call")]
        assert (tool[0].session_update, tool[-1].status, tool[-1].content[0].content.text) == (
            "tool_call",
            "completed",
            "ran\n",
        )
        assert (editor.said("agent"), editor.said("user")) == ("one two", "")

        editor.choice = None
        answered_elsewhere = prompt({"shell": "true"}, {"shell": "false"})
        await editor.asked.get()
        cli("approval", "allow", cli.approval().id)
        await editor.asked.get()
        await editor.link.send_notification("session/cancel", own)
        assert await answered_elsewhere == {"stopReason": "cancelled"}
        cli("session", "send", own["sessionId"], "from the browser")
        failure = (await asyncio.gather(prompt({"fail": "no credit"}), return_exceptions=True))[0]
        assert "no credit" in str(failure) and editor.said("user") == "from the browser"

    async with editing(cli) as editor:
        listed = schema.ListSessionsResponse.model_validate(
            await editor.link.send_request("session/list", {"cwd": where["cwd"]})
        )
        assert [each.session_id for each in listed.sessions] == [own["sessionId"]]
        loaded = schema.LoadSessionResponse.model_validate(await editor.link.send_request("session/load", own | where))
        assert editor.said("agent").startswith("one twoecho: from the browser") and loaded.config_options
        assert editor.asked.empty()


def test_acpx_completes_a_turn_with_a_permission_and_grpcurl_lists_it(cli):
    env = cli.stack.env | {"PATH": f"{pinned.node().parent}:{cli.stack.bin}"}
    prompt = script({"shell": "echo made > made.txt"}, {"say": "All done."})
    command = [pinned.node(), pinned.program("acpx"), "--agent", f"{SCRIPTS / 'trussctl'} acp -H fake", "--approve-all"]
    done = subprocess.run([*command, "exec", prompt], env=env, cwd=cli.folder, input="", capture_output=True, text=True)
    assert done.returncode == 0 and "All done." in done.stdout, done.stderr
    assert (cli.folder / "made.txt").read_text() == "made\n"

    home = cli.stack.home
    command = [pinned.program("grpcurl"), "-plaintext", "-H", f"authorization: Bearer {home.operator_token.read()}"]
    listed = subprocess.check_output(
        [*command, home.grpc_address.read(), "truss_api.v1.SessionService/ListSessions"], env=env
    )
    assert cli.sessions()[0].id in [session["id"] for session in json.loads(listed)["sessions"]]


def test_the_manuals_python_runs_watches_and_answers(cli):
    code = (Path(__file__).parents[2] / "docs/api.md").read_text().partition("```python\n")[2].partition("```")[0]
    steps = script({"say": "One. "}, {"shell": "make test"}, {"shell": "touch made"}, {"say": "Two."})
    code = code.replace('"pi"', '"fake"').replace('"Why does the build fail?"', repr(steps))
    said = subprocess.check_output([sys.executable, "-c", code], env=cli.stack.env, cwd=cli.folder, text=True)
    answers = [
        each.answer for each in cli.api.ListApprovals(session_id=cli.sessions()[0].id, include_closed=True).approvals
    ]
    assert said.startswith("One. Two.")
    assert [(each.allowed, each.note) for each in answers] == [(True, ""), (False, "Only run the tests.")]


def test_a_session_is_attached_to_a_line_at_a_time(cli):
    session_id = cli.api.wait_turn(cli.begin("earlier")).session_id
    child = cli.terminal("session", "attach", session_id[:8])
    child.expect("echo: earlier")
    child.sendline(script({"shell": "echo $((6 * 7))"}, {"wait_for": str(cli.folder / "never")}))
    child.expect("Allow\\?")
    child.sendline("y")
    child.expect("42")
    child.sendintr()
    wait_for(lambda: cli.sessions()[0].last_turn_state == turn_pb2.TURN_STATE_CANCELLED, "the turn to be cancelled")
    child.sendline("two\\\nlines")
    child.expect("echo: two\r\nlines")
    child.sendeof()
    assert exit_status(child) == 0

    piped = cli.out("session", "attach", session_id, "--tail", "1", input="\ufeffone\r\n\r\ntwo\r\n")
    assert re.findall(r"echo: \w+", piped)[-2:] == ["echo: one", "echo: two"]


def test_a_terminal_is_attached_to_resized_left_and_ended(cli):
    terminal_id = cli.out("terminal", "open", "-C", ".", "--", "sh")
    child = cli.terminal("terminal", "attach", terminal_id[:6], columns=91)
    child.expect(r"[#$] ")
    wait_for(lambda: cli.api.ListTerminals().terminals[-1].size.columns == 91, "the size to be passed on")
    child.send("stty size\r")
    child.expect("40 91")
    child.send("\x1d")
    assert exit_status(child) == 0 and terminal_id in cli.out("terminal", "list", "-q")

    child = cli.terminal("terminal", "attach", terminal_id)
    child.expect("40 91")
    child.send("exit 3\r")
    assert exit_status(child) == 3
    cli("terminal", "close", terminal_id)
    assert "no terminal" in cli.refusal("terminal", "close", terminal_id)


def test_events_follow_from_a_revision_and_a_shell_completes_ids_and_names(cli):
    revision = str(cli.api.ListHosts().cursor.revision)
    job = cli.start("events", "--follow", "--json", "--topic", "feed", "--topic", "sessions", "--since", revision)
    session_id = cli.api.wait_turn(cli.begin("hi", title="$(touch x) [/]")).session_id
    cli.api.PostReport(title="Reported")
    job.wait_to_say("Reported")
    assert session_id in [json.loads(line).get("session", {}).get("id") for line in job.stdout.splitlines()]
    assert f"session {session_id} idle" in cli.out("events", "--since", revision)

    def offered(*words):
        line = (
            f"COMP_WORDS=(trussctl {' '.join(words)}); COMP_CWORD={len(words)}; _trussctl_completion {SCRIPTS}/trussctl"
        )
        shell = f'{cli.out("completion", "bash")}\n{line}; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash", "-c", shell], env=cli.stack.env, text=True).split()

    assert offered("session", "log", session_id[:7]) == [session_id]
    assert (offered("run", "-H", "fak"), offered("session", "ren")) == (["fake"], ["rename"])
    zsh = {"_TRUSSCTL_COMPLETE": "complete_zsh", "_TYPER_COMPLETE_ARGS": f"trussctl session log {session_id[:7]}"}
    assert f'"{session_id}":"touch x /"' in cli.out(env=zsh)


def test_practices_skills_and_memory_have_commands(cli):
    (cli.folder / "mine.md").write_bytes("\ufeffUse cents.\r\n".encode())
    (cli.folder / "AGENTS.md").write_text("Be brief.\n")
    cli("practices", "set", "mine.md")
    assert "Use cents." in cli.out("practices")
    cli("practices", "set", "-")
    made = cli.out("skill", "new", "release", "Tag it", "-H", "mm", "--project")
    moved = cli.out("skill", "set", made, "disabled")
    assert [(each["path"], each["state"]) for each in cli.json("skill", "list")] == [(moved, "SKILL_STATE_DISABLED")]
    assert str(cli.folder / "AGENTS.md") in cli.out("memory", "-q")
