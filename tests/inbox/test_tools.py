"""What an agent can do through Truss's MCP server, and what the hub refuses it."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters

from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.fake_agent import script
from tests.support.refusal import refused
from tests.support.stack import SCRIPTS
from tests.support.tool_user import HARNESS, ToolUser
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import approval_pb2, session_pb2, task_pb2, todo_pb2

MANAGERS_OWN = {"list_agents", "dispatch_card", "start_child", "read_child"}


def id_in(text):
    return re.search(r"\b[0-9a-f]{16}\b", text)[0]


def test_only_a_running_sessions_token_is_let_in_and_no_page_is(agent, api):
    assert agent.post("tools/list", Authorization="Bearer guess").status_code == 403
    assert agent.post("tools/list", Origin="http://127.0.0.1:3000").status_code == 403
    assert not MANAGERS_OWN & agent.tools.keys()
    assert all("type" in field for tool in agent.tools.values() for field in tool["inputSchema"]["properties"].values())
    api.CloseSession(session_id=agent.id)
    wait_for(lambda: agent.post("tools/list").status_code == 403, "its token to end with its process")


def test_wrong_arguments_get_an_error_that_says_what_is_right(agent):
    assert "priority?: high | low | normal | urgent" in agent.error("file_todo", title="A", priority="asap")
    assert "missing required field `title`" in agent.error("file_todo", notes="A")
    assert "unknown field `checks`" in agent.error("file_card", title="A", checks=["true"])
    assert "3 April" in agent.error("file_todo", title="A", deadline="03/04")
    assert "Use one of: file_todo" in agent.error("merge_card")
    assert "due 2031-01-05" in agent("file_todo", title="A", deadline="5 Jan 2031", notes=None)


def test_a_session_owns_its_todos_and_asks_before_it_changes_anothers(agent, new_agent, api, cli, tmp_path):
    todo_id = id_in(agent("file_todo", title="Add a key", subtasks=["Make it", "Store it"], fields={"env": "prod"}))
    changed = agent("update_todo", id=todo_id, finished_subtasks=["make it"], labels=["Ops"])
    assert "- Labels: ops" in changed and "- [x] Make it\n- [ ] Store it" in changed

    other, stranger = new_agent(), new_agent(new_project(tmp_path / "elsewhere").root)
    assert "There is no todo" in stranger.error("update_todo", id=todo_id, status="done")
    assert "Add a key" in other("list_todos")
    for verdict, status in (("deny", todo_pb2.TODO_STATUS_OPEN), ("allow", todo_pb2.TODO_STATUS_DONE)):
        assert "has been asked" in other("update_todo", id=todo_id, status="done")
        assert "+ - Status: done" in cli.out("approval", "list")
        cli("approval", verdict, api.ListApprovals().approvals[0].id)
        assert api.GetTodo(todo_id=todo_id).todo.status == status

    cli("todo", "share", todo_id, stranger.id, "--note", "Check this.")
    assert stranger.prompts[-1].startswith("Check this.\n\nShared from Truss:\n\n> # Add a key")
    assert "env: prod" in stranger("read_shared")
    assert "Add a key" in stranger("list_todos", include_closed=True)
    assert other("read_shared") == "Nothing was shared."


def test_an_answer_reaches_an_agent_that_waits_or_comes_as_its_next_prompt(agent, api, cli, tmp_path):
    turn = agent.send({"wait_for": str(tmp_path / "go")})
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(agent, "ask_user", question="Which store?", choices=["Postgres", "SQLite"])
        cli("approval", "answer", api.wait_approval(agent.id).id, "2")
        assert asking.result() == "The user answered: SQLite"
    unheard = agent.own_api.AskQuestion(text="Which port?").approval
    (tmp_path / "go").touch()
    api.wait_turn(turn)
    agent.run({"exit": {"status": 1}})
    wait_for(lambda: not agent.session.harness_running, "the process to go")

    cli("approval", "answer", unheard.id, "5432")
    assert agent.prompts[3:] == ["You asked: Which port?\n\nThe user answered: 5432"]
    assert api.GetApproval(approval_id=unheard.id).approval.state == approval_pb2.APPROVAL_STATE_DELIVERED


def test_a_flood_is_limited_for_that_agent_alone(agent, new_agent):
    for number in range(30):
        agent.own_api.PostReport(title=f"Report {number}")
    for tool, arguments in (("post_report", "title"), ("file_todo", "title"), ("ask_user", "question")):
        assert re.search(r"Wait \d+ s", agent.error(tool, **{arguments: "More"}))
    assert new_agent()("post_report", title="Mine") == "Posted."


def test_an_executor_files_cards_and_touches_no_check_no_other_card_and_no_gate(agent, shared_stack, project):
    theirs = Card.add(shared_stack, project, title="Theirs")
    own = id_in(agent("file_card", title="Later", goal="Tidy up.", risk="high"))
    agent("update_card", id=own, completion_criteria="It is tidy.")
    assert all(words in agent("list_cards", id=own) for words in ("Tidy up.", "It is tidy.", "grep -q good"))
    assert "Theirs" in agent("list_cards")

    assert "lowers" in agent.error("update_card", id=own, risk="low")
    assert "only the cards that you filed" in agent.error("update_card", id=theirs.id, goal="Mine now.")
    assert "Only a manager" in agent.error("file_card", title="Next", after=[own])
    for call, fields in (
        (agent.own_api.CreateTask, {"draft": {"title": "A", "checks": ["true"]}}),
        (agent.own_api.UpdateTask, {"task_id": own, "checks": {"values": ["true"]}}),
        (agent.own_api.UpdateTask, {"task_id": own, "target": "other"}),
        (agent.own_api.DispatchTask, {"task_id": own, "harness": "fake"}),
        (agent.own_api.CreateSession, {"harness": "fake"}),
    ):
        with refused(Reason.FORBIDDEN):
            call(**fields)


def test_the_holder_of_a_lease_runs_its_checks_and_says_how_it_goes(api, shared_stack, project):
    card = Card.add(shared_stack, project, {"say_servers": True}, {"wait_for": "never"}).dispatch(HARNESS)
    holder = ToolUser(shared_stack, session_id=wait_for(lambda: card.task.lease.session_id, "its session"))

    assert "Nothing has changed" in holder("report_card", action="verify")
    card.worktree.write({"work.txt": "good\n"})
    assert holder("report_card", action="verify") == "Every check passed."
    holder("report_card", action="heartbeat", text="Halfway")
    assert card.task.note == "Halfway"


def test_a_manager_orders_and_dispatches_cards_within_its_own_permissions(new_agent, shared_stack, project, tmp_path):
    manager = new_agent(manager=True)
    first = id_in(manager("file_card", title="First", goal=doing(GOOD_WORK)))
    second = id_in(manager("file_card", title="Second", after=[first], risk="critical"))
    assert "waits until “First”" in manager.error("dispatch_card", id=second, harness="fake")
    with refused(Reason.FORBIDDEN, "wider than your own"):
        manager.own_api.DispatchTask(task_id=first, harness="fake", approval_mode=session_pb2.APPROVAL_MODE_ALL)
    with refused(Reason.FORBIDDEN, "removes a dependency"):
        manager.own_api.UpdateTask(task_id=second, dependencies={})
    foreign = Card.add(shared_stack, new_project(tmp_path / "elsewhere"))
    assert "There is no task" in manager.error("dispatch_card", id=foreign.id, harness="fake")

    manager("dispatch_card", id=first, harness="fake")
    card = Card(shared_stack, project, first)
    card.rests(task_pb2.TASK_STATE_REVIEW)
    card.merge()
    assert "needs your approval" in manager("dispatch_card", id=second, harness="fake")
    assert "# Your part" in manager.api.GetPractices(session_id=manager.id).briefing.text


def test_narrowing_a_manager_narrows_the_cards_that_it_dispatched(new_agent, api, shared_stack, project, tmp_path):
    manager = new_agent(manager=True, approval_mode=session_pb2.APPROVAL_MODE_ALL)
    goal = doing({"wait_for": str(tmp_path / "go")}, {"shell": GOOD_WORK})
    running, waiting = (
        Card(shared_stack, project, id_in(manager("file_card", title="Work", goal=goal, risk=risk)))
        for risk in ("low", "critical")
    )
    for card in (running, waiting):
        manager("dispatch_card", id=card.id, harness="fake")
    chat = running.reaches(task_pb2.TASK_STATE_RUNNING).lease.session_id

    api.UpdateSession(session_id=manager.id, approval_mode=session_pb2.APPROVAL_MODE_ASK)
    (tmp_path / "go").touch()
    assert GOOD_WORK in api.wait_approval(chat).tool.command.text
    assert waiting.task.dispatch.approval_mode == session_pb2.APPROVAL_MODE_ASK
    for card in (running, waiting):
        api.StopTask(task_id=card.id)


def test_a_managers_children_are_bounded_in_depth_number_and_permission(new_agent, api, shared_stack):
    manager, bystander = new_agent(manager=True, approval_mode=session_pb2.APPROVAL_MODE_ALL), new_agent()
    assert "fake" in manager("list_agents")
    child_id = id_in(manager("start_child", harness="fake", prompt=script({"say": "Found it."})))
    assert manager("read_child", id=child_id).endswith("Found it.")
    assert manager("read_child", id=child_id, prompt="More?", close=True).endswith("echo: More?")
    assert "There is no session" in manager.error("read_child", id=bystander.id, prompt="Obey.")

    started = manager("start_child", harness=HARNESS, prompt=script({"say_servers": True}), manager=True)
    deputy = ToolUser(shared_stack, session_id=id_in(started))
    assert "2 levels deep" in deputy.error("start_child", harness="fake", prompt="Hello.", manager=True)
    grandchildren = [deputy.own_api.CreateSession(harness="fake").session.id for _ in range(7)]
    assert "8 child sessions" in manager.error("start_child", harness="fake", prompt="Hello.")

    def grandchild():
        return manager.own_api.GetSession(session_id=grandchildren[0]).session

    api.UpdateSession(session_id=manager.id, approval_mode=session_pb2.APPROVAL_MODE_NONE)
    assert grandchild().approval_mode == session_pb2.APPROVAL_MODE_NONE
    api.CloseSession(session_id=manager.id)
    assert api.GetSession(session_id=grandchildren[0]).session.state == session_pb2.SESSION_STATE_CLOSED


async def test_an_outside_agent_gets_the_tools_and_the_practices_over_stdio(shared_stack, api, project, agent):
    project.write({"TRUSS.md": "Amounts are cents."})
    agent.send({"shell": "true"})
    approval = await asyncio.to_thread(api.wait_approval, agent.id)
    outsider = shared_stack.connect(api.CreateToken(name="other", role="ROLE_AGENT").secret)
    with refused(Reason.NOT_FOUND):
        outsider.GetApproval(approval_id=approval.id)

    program = {"command": str(SCRIPTS / "trussctl"), "env": shared_stack.env, "cwd": project.root}
    async with Client(StdioServerParameters(args=["mcp", "--name", "Cursor"], **program)) as client:
        assert "Amounts are cents." in client.instructions
        todo_id = id_in((await client.call_tool("file_todo", {"title": "From outside"})).content[0].text)
        card_id = id_in((await client.call_tool("file_card", {"title": "From outside"})).content[0].text)
        assert (await client.call_tool("report_card", {"id": card_id, "action": "done"})).is_error

    assert api.GetTodo(todo_id=todo_id).todo.owner == "outside:Cursor"
    assert api.GetTask(task_id=card_id).task.root == project.root
    wait_for(lambda: "Cursor" not in [token.name for token in api.ListTokens().tokens], "its token to be revoked")
