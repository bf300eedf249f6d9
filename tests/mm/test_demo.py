"""`trussctl up --demo`, as a newcomer runs it."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.harnesses.chat import Chat
from tests.support.stack import Api
from truss_api.v1 import item_pb2


@pytest.fixture
def demo(bare_stack):
    """Returns its chat. The user has settings and a repository of their own, which it must leave alone."""
    stack = bare_stack
    settings = stack.user_home / ".config/mm/agent.yaml"
    settings.parent.mkdir(parents=True)
    settings.write_text("not a setting: it would stop mm\n")
    stack.env |= {"AGENT_MODEL": "their-own", "AGENT_CONFIG": str(settings)}
    try:
        started = stack.trussctl("up", "--demo", "--detach", "--no-open", env={"GIT_DIR": str(stack.project / ".git")})
        home = stack.home.demo
        stack.api = Api(home.grpc_address.read(), home.operator_token.read())
        (session,) = stack.api.ListSessions().sessions
        assert f"/chat?session={session.id}#code=" in started.stderr
        with stack.api.channel:
            yield Chat(SimpleNamespace(stack=stack, model=None, name="mm"), session)
    finally:
        stack.trussctl("down")
    assert not stack.home.demo.is_running


def passes_its_tests(chat):
    return subprocess.run(["./run-tests"], cwd=chat.session.folder, capture_output=True).returncode == 0


def test_the_script_mends_the_project_with_real_tools_once_it_is_allowed_to(demo):
    stack, (first,) = demo.rig.stack, demo.turns
    demo.deny(demo.approval(), "Not yet.")
    demo.finish(first)
    assert "You denied that" in demo.items("message")[-1].text
    assert not passes_its_tests(demo)

    turn, asked = demo.send("Go on."), []
    for _ in range(3):
        asked.append(demo.approval())
        demo.allow(asked[-1])
    demo.finish(turn)

    assert [approval.tool.title for approval in asked] == ["./run-tests", "bill.py", "./run-tests"]
    assert "+    share, extra = divmod(cents, people)\n" in asked[1].tool.diffs[0].patch.text
    runs = [item for item in demo.items("tool_call") if item.tool_call.HasField("exit_code")]
    assert [run.status for run in runs] == [item_pb2.ITEM_STATUS_FAILED, item_pb2.ITEM_STATUS_COMPLETED]
    assert passes_its_tests(demo)
    changed = subprocess.check_output(["git", "status", "--porcelain"], cwd=demo.session.folder, text=True)
    assert changed == " M bill.py\n"

    assert len(demo.calls) == 8
    assert {(call.provider, call.model) for call in demo.calls} == {("scripted", "scripted-demo")}
    assert demo.session.model == "scripted-demo"
    listed = [json.loads(line) for line in stack.trussctl("harness", "list", "--json").stdout.splitlines()]
    assert "mm (scripted)" in [harness["title"] for harness in listed]

    (card,) = stack.api.ListTasks().tasks
    for arguments in (
        ("run", card.id, "-H", "mm", "--approve", "all"),
        ("wait", card.id),
        ("complete", card.id, "--yes"),
    ):
        stack.trussctl("task", *arguments)
    assert "divmod" in Path(card.root, "bill.py").read_text()

    assert Path(demo.session.folder).is_relative_to(stack.home.demo.root)
    assert list(stack.home.root.iterdir()) == [stack.home.demo.root]
    assert [path.name for path in stack.user_home.rglob("*") if path.is_file()] == ["agent.yaml"]
    assert list(stack.project.iterdir()) == []
