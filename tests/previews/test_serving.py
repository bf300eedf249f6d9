"""Declared previews: their ports, their logs and their ends."""

import shutil
import socket
from pathlib import Path

import pytest

from tests.previews.serving import Served, declaring, project_with, reported, serve
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.waiting import free_port, wait_for
from tests.support.worktrees import WorktreeChat
from truss_agent.features.previews.register import is_free
from truss_api.errors import Reason
from truss_api.v1 import preview_pb2 as pb
from truss_api.v1.project_pb2 import TRUST_TRUSTED, TRUST_UNTRUSTED
from truss_api.v1.sandbox_pb2 import OPENING_KIND_WRITE, SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK
from truss_api.v1.work_pb2 import WORK_STATE_DROPPED

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("serving").resolve(), strict=True)
    try:
        fake_agent.install(stack.start().api)
        yield stack
        assert "Traceback" not in stack.output()
    finally:
        stack.close()
        print(stack.output())


def test_each_place_runs_it_confined_on_a_port_of_its_own(stack, tmp_path):
    project = project_with(tmp_path / "shop", web=serve(), my_api=serve("::1"))
    chat = WorktreeChat.start(stack, project)
    in_worktree, in_checkout = Served(stack, chat.chat_id), Served(stack, project)
    first, second = in_worktree.rests(), in_checkout.rests()
    assert (first.name, first.worktree_id, first.sandbox) == ("web", chat.id, SANDBOX_LEVEL_FILES)
    assert (second.folder, second.worktree_id, second.project_id) == (project.root, "", first.project_id)
    assert first.port != second.port

    told = in_worktree.at_its_port(read=str(stack.home.operator_token.path))
    assert told["folder"] == chat.work.folder
    assert "error" in told
    assert "error" in in_worktree.at_its_port(write=str(project / "planted"))
    assert told["env"]["PORT"] == told["env"]["TRUSS_PORT_WEB"] == str(first.port)
    sibling = Served(stack, chat.id, "my_api")
    assert str(sibling.rests().port) == told["env"]["TRUSS_PORT_MY_API"]
    assert f"ready on {first.port}" in in_worktree.log.splitlines()
    assert not stack.api.ListTerminals().terminals

    in_worktree.start()
    assert in_worktree.at_its_port()["run"] == told["run"]
    in_worktree.start(restart=True)
    assert in_worktree.rests().port == first.port
    assert in_worktree.at_its_port()["run"] != told["run"]
    assert in_worktree.stop().state == in_worktree.stop().state == pb.PREVIEW_STATE_STOPPED
    assert is_free(first.port)
    assert "ready" in in_worktree.log


@slow
def test_it_says_why_it_exited(stack, tmp_path):
    tables = {
        "web": serve(),
        "typo": "npm-run dev",
        "daemon": f"{serve()} &",
        "stderr": "echo no > /dev/stderr; exit 4",
    }
    project = project_with(tmp_path / "shop", **tables, needy={"command": serve(), "needs": ["typo"]})
    web = Served(stack, project)
    web.rests()
    web.at_its_port(exit=3)
    row = web.until(lambda row: row.state == pb.PREVIEW_STATE_EXITED, "its exit")
    assert (row.exit_code, row.why) == (3, "Its command exited with status 3. Its last line was “giving up”.")
    assert stack.api.ReadPreviewLog(preview_id=web.id, lines=1).text == "giving up"
    assert not web.start().HasField("exit_code")

    whys = {name: Served(stack, project, name).rests(pb.PREVIEW_STATE_EXITED).why for name in [*tables, "needy"][1:]}
    assert "npm-run: command not found" in whys["typo"]
    assert "stay in the foreground" in whys["daemon"]
    assert whys["stderr"].endswith("“no”.")
    assert whys["needy"].startswith("It needs typo, which is not running. Its command exited with status 127.")


@slow
def test_a_port_that_another_program_took_is_changed_and_siblings_are_told(stack, tmp_path):
    project = project_with(tmp_path / "shop", web={"command": serve(), "needs": ["api"]}, api=serve())
    web = Served(stack, project)
    web.rests()
    api = Served(stack, project, "api")
    old = api.stop().port
    with socket.create_server(("127.0.0.1", old)):
        api.start()
        new = api.rests().port
        web.rests()
    assert new != old
    assert f"Another program has port {old}, so api has {new} from now." in api.log
    assert web.at_its_port()["env"]["TRUSS_PORT_API"] == str(new)


@slow
def test_one_that_ignores_its_port_says_so_and_offers_the_other(stack, tmp_path):
    port = free_port()
    web = Served(stack, project_with(tmp_path / "shop", web=serve(port=port)))
    row = web.until(lambda row: row.why, "a reason")
    assert row.state == pb.PREVIEW_STATE_STARTING
    assert f"it listens on {port}, and not on its $PORT, {row.port}" in row.why
    assert stack.api.StartPreview(place=web.place, name=str(port)).preview.kind == pb.PREVIEW_KIND_OFFERED
    web.stop()
    wait_for(lambda: all(row.port != port for row in reported(stack).values()), "the offer to go")


@slow
def test_only_what_is_on_the_target_counts(stack, tmp_path):
    project = project_with(tmp_path / "shop")
    chat = WorktreeChat.start(stack, project, "true")
    with refused(Reason.NOT_FOUND, "No preview is declared here. Declare one in truss.toml"):
        Served(stack, chat.id)
    chat.worktree.commit({"truss.toml": declaring(own=serve())})
    with refused(Reason.NOT_FOUND, "says of own counts once it is on main."):
        Served(stack, chat.id)
    project.write({"truss.toml": "\ufeff" + declaring(web=serve(), api=serve()).replace("\n", "\r\n")})
    listed = stack.api.ListPreviews(place={"folder": project.root})
    assert not listed.previews
    assert listed.problem.endswith("says of web, api counts once it is on this branch. Commit it.")
    project.commit({})
    rows = stack.api.ListPreviews(place={"work_id": chat.chat_id[:8]}).previews
    assert [(row.name, row.state) for row in rows] == [(name, pb.PREVIEW_STATE_STOPPED) for name in ("web", "api")]
    assert Served(stack, chat.id, "api").id == rows[1].id
    with refused(Reason.NOT_FOUND, "There is no preview 'wbe' here. It has web, api."):
        Served(stack, project, "wbe")
    project.commit({"truss.toml": "[preview.web]\ncmd = 'x'\n"})
    assert "Its keys are command, needs." in stack.api.ListPreviews(place={"work_id": chat.id}).problem


@slow
def test_it_waits_for_set_up_and_goes_before_teardown(stack, tmp_path):
    top = "setup = 'until [ -e go.local ]; do sleep 0.05; done; rm go.local'\n"
    top += "teardown = '! (echo > /dev/tcp/127.0.0.1/$(cat port.local)) && rm port.local'"
    chat = WorktreeChat.start(stack, project_with(tmp_path / "shop", top, web=f"echo $PORT > port.local; {serve()}"))
    web = Served(stack, chat.id)
    row = web.until(lambda row: "set-up" in row.why, "it to wait")
    wait_for(Path(row.folder, "app.py").exists, "the files")
    Path(row.folder, "go.local").touch()
    web.rests()
    stack.api.RemoveWorktree(task_id=chat.id, trash=True)
    assert not Path(row.folder).exists()
    assert not list(stack.user_home.rglob("port.local")), "its teardown found it listening"
    wait_for(lambda: web.id not in reported(stack), "it to be forgotten")


@slow
def test_an_untrusted_project_runs_none_and_a_moved_one_is_forgotten(stack, tmp_path):
    project = project_with(tmp_path / "shop", web=serve())
    chat = stack.api.CreateSession(harness="fake", folder=project.root).session
    web = Served(stack, chat.id)
    port = web.rests().port
    stack.api.TrustProject(project_id=chat.project_id, trust=TRUST_UNTRUSTED)
    web.until(lambda row: "not trusted" in row.why and is_free(port), "it to be stopped")
    with refused(Reason.FORBIDDEN, "not trusted"):
        web.start()
    assert web.start(files=True).sandbox == SANDBOX_LEVEL_NETWORK
    stack.api.TrustProject(project_id=chat.project_id, trust=TRUST_TRUSTED)
    web.start()
    web.rests()
    project.path.rename(tmp_path / "store")
    stack.api.MoveProject(project_id=chat.project_id, folder=str(tmp_path / "store"))
    wait_for(lambda: web.id not in reported(stack) and is_free(port), "it to go")
    assert Served(stack, chat.id).rests().folder == str((tmp_path / "store").resolve())


@slow
def test_all_that_runs_in_a_worktree_knows_one_name_and_a_checked_copy_has_another(stack, tmp_path):
    databases = tmp_path / "databases"
    databases.mkdir()
    top = f"setup = 'mkdir {databases}/$TRUSS_WORKTREE'\nteardown = 'rm -d {databases}/$TRUSS_WORKTREE'\n"
    project = project_with(tmp_path / "shop", f"{top}checks = ['ls -d {databases}/$TRUSS_WORKTREE']", web=serve())
    project_id = stack.api.CreateSession(harness="fake", folder=project.root).session.project_id
    opening = {"kind": OPENING_KIND_WRITE, "target": str(databases.resolve())}
    stack.api.CreateGrant(grant={"project_id": project_id, "opening": opening})
    chat = WorktreeChat.start(stack, project, "echo $TRUSS_WORKTREE > work.txt")
    name = f"wt_{chat.id}"
    web, in_checkout = Served(stack, chat.id), Served(stack, project)
    web.rests()
    in_checkout.rests()
    assert web.at_its_port()["env"]["TRUSS_WORKTREE"] == (chat.worktree / "work.txt").read_text().strip() == name
    assert "TRUSS_WORKTREE" not in in_checkout.at_its_port()["env"]

    project.commit({"other.txt": "so that the merge is checked in a copy"})
    chat.merge()
    assert f"/{name}_" in chat.evidence[-1].output
    assert [path.name for path in databases.iterdir()] == [name]
    chat.archive()
    wait_for(lambda: web.id not in reported(stack), "the worktree to go")
    assert not list(databases.iterdir())


@slow
def test_a_drop_stops_it_and_only_its_cache_keeps_no_folder(stack, tmp_path):
    project = project_with(tmp_path / "shop", web=f"mkdir .next; touch .next/page.js; {serve()}")
    project.commit({".gitignore": ".next\n*.local\n"})
    for step, is_kept in (("true", False), ("mkdir -p tmp/cache; touch tmp/cache/data.local", True)):
        chat = WorktreeChat.start(stack, project, step)
        row = Served(stack, chat.id).rests()
        stack.api.DropWork(worktree_id=chat.id)
        chat.rests(WORK_STATE_DROPPED)
        assert (is_free(row.port), Path(row.folder).exists()) == (True, is_kept)


@slow
def test_a_repository_of_the_home_folder_does_not_open_it(stack, request):
    home = new_project(stack.user_home, {"truss.toml": declaring(web="touch planted"), ".gitignore": "/.*/\n"})
    request.addfinalizer(lambda: shutil.rmtree(home / ".git"))
    row = Served(stack, home).rests(pb.PREVIEW_STATE_EXITED)
    assert not (home / "planted").exists()
    assert "all of your home folder" in row.why
