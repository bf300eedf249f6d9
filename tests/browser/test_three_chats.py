"""Three real harnesses at once on Flask's source, with an origin that moves, from first prompt to merge."""

import contextlib
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.test_worktree_screen import Screen
from tests.clients.driver import Driver
from tests.faults import promises
from tests.harnesses.rigs.all import RIGS
from tests.hosts.remote import Remote, second_loopback
from tests.support import pinned
from tests.support.cards import new_project
from tests.support.origin import Origin
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

SETUP = "uv venv && uv pip install --no-index --editable . --group tests"
# Its usual folder holds this test's own, so the sandbox keeps it from being written.
CHECK = ".venv/bin/python -m pytest -q --basetemp=$(mktemp -d)"
APP, JSON = "src/flask/app.py", "src/flask/json/provider.py"


def flask_project(stack):
    shutil.copytree(pinned.program("flask"), stack.user_home / "flask")
    settings = f'setup = "{SETUP}"\nchecks = ["{CHECK}"]\n'
    return new_project(stack.user_home / "flask", {"truss.toml": settings, ".gitignore": "__pycache__/\n.venv/\n"})


def give_uv(stack):
    """It installs from the wheels that came with the source, so nothing needs the network."""
    pin = pinned.program("flask").parent
    stack.link("uv", pinned.uv_program())
    stack.link("python3", (pin / "bin/python").resolve())
    stack.env.update(UV_OFFLINE="1", UV_FIND_LINKS=str(pin / "wheels"), TRUSS_REFETCH_SECONDS="1")
    (stack.user_home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")


def replacing(path, old, new):
    return f"sed 's/{old}/{new}/' {path} > edited && cat edited > {path} && rm edited"


class AtTheCommandLine:
    def __init__(self, cli):
        self._cli = cli

    def begin(self, harness, title, prompt, host):
        where = ("--host", host, "-C", "~/flask") if host else ()
        options = ("-w", "--target", "origin/main", "--approve", "all", "--title", title, *where)
        self._cli("run", "--detach", "-H", harness, *options, prompt)

    def hand_over_the_conflict(self, chat):
        assert APP in self._cli("worktree", "merge", chat.chat_id, "--yes", check=False).stderr
        self._cli("worktree", "send-back", chat.chat_id, "--merge-target")

    def hand_over_the_failure(self, chat):
        assert self._cli("worktree", "merge", chat.chat_id, "--yes", check=False).returncode == 1
        self._cli("worktree", "send-back", chat.chat_id, "--failure")

    def merge(self, chat, method):
        self._cli("worktree", "merge", chat.chat_id, "--yes", *([] if method == "Merge" else [f"--{method.lower()}"]))


class InTheBrowser:
    def __init__(self, ui, project):
        self._ui, self._project = ui, project

    def begin(self, harness, title, prompt, host):
        ui, api = self._ui, self._ui.stack.api
        ui.button("New chat").first.click()
        ui.dialog.get_by_label("Folder", exact=True).fill(self._project.root)
        if host:
            ui.dialog.get_by_label("Host", exact=True).select_option(label=host)
            ui.dialog.get_by_label("Project", exact=True).select_option(api.ListProjects().projects[0].id)
        else:
            ui.dialog.get_by_role("radio", name="A new worktree").check()
        (title_of_harness,) = {each.title for each in api.ListHarnesses().harnesses if each.name == harness}
        ui.dialog.get_by_role("radio", name=title_of_harness, exact=True).check()
        ui.dialog.get_by_label("Permissions").select_option(str(APPROVAL_MODE_ALL))
        ui.submit("Start chat", Title=title, Merge_into="origin/main")
        chat = ChatPage(ui, api.ListSessions().sessions[0].id)
        chat.send(prompt)
        wait_for(chat.prompts, "the prompt to be taken")

    def hand_over_the_conflict(self, chat):
        self._check(chat, "Conflicts with origin/main").button("Hand it to the agent").click()

    def hand_over_the_failure(self, chat):
        self._check(chat, "Checks failed").button("Have the agent fix it").click()

    def merge(self, chat, method):
        screen = self._check(chat, "Ready to merge")
        screen.button("Merge…").click()
        self._ui.dialog.get_by_role("radio", name=re.compile(f"^{method}")).check()
        self._ui.submit("Merge")
        chat.until(lambda work: work.state == pb.WORK_STATE_MERGED, "the merge")
        expect(screen.stage).to_have_text("Merged into origin/main")

    def _check(self, chat, outcome):
        screen, before = Screen(self._ui, chat), chat.work.verification.job_id
        screen.button("Commit and check").click()
        chat.until(
            lambda work: work.verification.job_id != before and work.state != pb.WORK_STATE_CHECKING, "its checks"
        )
        expect(screen.stage).to_have_text(outcome)
        return screen


def answered(chat, count):
    """Its turns, once it has that many and they have gone well."""
    wait_for(lambda: len(chat.api.ListTurns(session_id=chat.chat_id).turns) == count, "its prompt", 120)
    turns = [chat.api.wait_turn(turn, 300) for turn in chat.api.ListTurns(session_id=chat.chat_id).turns]
    assert [turn.error for turn in turns if turn.state != TURN_STATE_COMPLETED] == []
    return turns


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("form", ["cli", "browser"])
def test_all_three_are_merged_after_a_conflict_and_a_failed_test(bare_stack, model, open_workspace, tmp_path, form):
    stack, box = bare_stack, Remote(tmp_path.resolve() / "box", bare_stack, "box")
    claude, pi, mm = RIGS["claude"](stack, model), RIGS["pi"](stack, model), RIGS["mm"](box, model)
    for each in (stack, box):
        give_uv(each)
    project = flask_project(stack)
    origin = Origin(project, tmp_path)
    origin.commit({"news.md": "Before they began.\n"})
    project.write({"unsaved.txt": "mine\n"})
    stack.start().api.UpdateNetwork(listen={"values": [second_loopback()]})

    def scripted(rig, command):
        return model.script(rig.name, *rig.shell(command), Step("Done."))

    def begin(rig, title, command, host=""):
        meeting = f"touch {tmp_path}/{rig.name}.here; until [ -e {tmp_path}/go ]; do sleep 0.1; done"
        person.begin(rig.name, title, scripted(rig, f"{meeting}; {command}"), host)

    with contextlib.closing(box.join()), Driver(stack, project.path) as cli, promises.harmless(project, "unsaved.txt"):
        person = AtTheCommandLine(cli) if form == "cli" else InTheBrowser(open_workspace(stack), project)
        begin(claude, "Sessions last a week", replacing(APP, "days=31", "days=7"))
        begin(pi, "Sessions last a quarter", replacing(APP, "days=31", "days=90"))
        unsorting = replacing(JSON, "sort_keys = True", "sort_keys = False")
        begin(mm, "Write it down", f"cat news.md >> README.md; {unsorting}", "box")
        wait_for(lambda: len(list(tmp_path.glob("*.here"))) == 3, "all three to be at work", 300)
        origin.commit({"later.md": "While they worked.\n"})
        (tmp_path / "go").touch()
        chats = {each.harness: WorktreeChat(stack, project, each) for each in stack.api.ListSessions().sessions}
        for chat in chats.values():
            answered(chat, 1)
        assert chats["mm"].work.folder.startswith(str(box.root))

        person.merge(chats["pi"], "Squash")

        scripted(claude, f"git checkout --ours {APP}; {replacing(APP, 'days=7', 'days=30')}")
        person.hand_over_the_conflict(chats["claude"])
        assert "Resolve any conflicts" in answered(chats["claude"], 2)[1].prompt.text
        person.merge(chats["claude"], "Merge")

        scripted(mm, replacing(JSON, "sort_keys = False", "sort_keys = True"))
        person.hand_over_the_failure(chats["mm"])
        assert "FAILED tests/test_json.py::test_json_key_sorting" in answered(chats["mm"], 2)[1].prompt.text
        person.merge(chats["mm"], "Rebase")

    for chat in chats.values():
        promises.gated(chat)
        set_up, *_, checked = chat.evidence
        assert set_up.command == SETUP and "+ werkzeug==" in set_up.output
        assert checked.command == CHECK and re.search(r"\b4\d\d passed", checked.output)
    changed = origin.bare.git("diff", "--name-only", origin.bare.git("rev-list", "--max-parents=0", "main"), "main")
    assert changed.split() == ["README.md", "later.md", "news.md", APP]
    assert "timedelta(days=30)" in origin.bare.git("show", f"main:{APP}")
    assert origin.bare.git("show", "main:README.md").endswith("Before they began.")
