"""What enters the feed and what resolves it, and the commands for it and for todos."""

import pytest

from tests.support.cards import GOOD_WORK, Card
from tests.support.waiting import wait_for
from truss_api.v1 import feed_pb2 as pb


def open_entries(agent):
    entries = agent.api.ListFeed(filter={"project_id": agent.session.project_id}).entries
    return [(pb.EntryKind.Name(entry.kind).removeprefix("ENTRY_KIND_"), entry.title) for entry in entries]


def test_each_entry_resolves_itself_when_its_cause_does(agent, api, shared_stack, project):
    def context(used):
        return {"update": {"sessionUpdate": "usage_update", "used": used, "size": 100}}

    turn = agent.send({"shell": "echo hi"}, context(90), {"say": "All done.\nIn detail."})
    approval = api.wait_approval(agent.id)
    assert open_entries(agent) == [("APPROVAL", f"{approval.title} echo hi")]
    api.AnswerApproval(approval_id=approval.id, decision="DECISION_ALLOW")
    api.wait_turn(turn)
    assert open_entries(agent) == [("FINISHED", "All done."), ("WARNING", "Its context is over 85% full")]

    api.UpdateSession(session_id=agent.id, unread=False)
    agent.run(context(10), {"fail": "The model is down"})
    api.UpdateSession(session_id=agent.id, unread=False)
    assert open_entries(agent) == [("ERROR", "The model is down")]
    api.CloseSession(session_id=agent.id)

    card = Card.add(shared_stack, project, GOOD_WORK).ready()
    assert open_entries(agent) == [("TASK", "Ready for review: Do the work")]
    card.merge()
    assert open_entries(agent) == []


def test_a_budget_warns_until_it_is_raised_and_a_deleted_chat_takes_its_entries_along(agent, api):
    budget = {"scope": "BUDGET_SCOPE_SESSION", "target_id": agent.id}
    api.SetBudget(budget=budget | {"limit_usd": 1})
    cost = {"amount": 0.9, "currency": "USD"}
    agent.run({"update": {"sessionUpdate": "usage_update", "used": 1, "size": 100, "cost": cost}})
    assert ("WARNING", "$0.90 is spent of this chat's budget, $1.00.") in open_entries(agent)
    api.SetBudget(budget=budget | {"limit_usd": 5})
    assert open_entries(agent) == [("FINISHED", "Finished")]

    api.DeleteSession(session_id=agent.id)
    assert agent.id not in [entry.session_id for entry in api.ListFeed(filter={"view": pb.FEED_VIEW_ALL}).entries]


@pytest.mark.slow
def test_triage_from_the_command_line(agent, api, cli):
    cli("feed", "dismiss", "--all")
    agent("post_report", title="\x1b[2JSlow query", text="It takes **9 s**.")
    agent("file_todo", title="Add an index")
    agent.send({"shell": "true"})
    api.wait_approval(agent.id)
    asked, todo, report = cli.out("feed", "-q").split()
    assert cli.out("feed", "list", "--sort", "oldest", "-q").split() == [report, todo, asked]
    assert "\x1b" not in cli.out("feed") + cli.out("feed", "show", report)

    cli("feed", "save", report[:8])
    cli("feed", "dismiss", report)
    cli("feed", "read", asked)
    assert (api.GetFeedCounts().unread, cli.out("feed", "--view", "saved", "-q")) == (1, report)
    cli("feed", "share", report, agent.id)
    assert "It takes **9 s**." in agent("read_shared")
    cli("todo", "done", api.ListFeed(filter={"entry_ids": [todo]}).entries[0].todo_id)
    wait_for(lambda: api.GetFeedCounts().unread == 0, "the todo's entry to resolve")


def test_todos_from_the_command_line(cli):
    options = (
        "--due",
        "5 Jan 2031 17:00",
        "--priority",
        "HIGH",
        "--label",
        "keys",
        "--subtask",
        "Tell",
        "--field",
        "a=1",
    )
    todo_id = cli.out("todo", "add", "Rotate", *options, env={"TZ": "Asia/Tokyo"})
    assert "ambiguous" in cli.refusal("todo", "edit", todo_id, "--due", "1/2", "--title", "Lost")
    cli("todo", "edit", todo_id, "--finish", "tell", "--field", "a=", "--field", "b=2")

    (todo,) = cli.json("todo", "--label", "KEYS")
    assert (todo["title"], todo["deadline"]["time"], todo["fields"]) == ("Rotate", "2031-01-05T08:00:00Z", {"b": "2"})
    assert todo["subtasks"] == [{"text": "Tell", "done": True}]
    cli("todo", "delete", todo_id)
    assert "There is no todo" in cli.refusal("todo", "show", todo_id)


def test_an_open_approval_is_not_dismissed(agent, api, cli):
    agent("post_report", title="Old news")
    agent.send({"shell": "true"})
    approval = api.wait_approval(agent.id)
    assert "its agent waits" in cli("feed", "dismiss", "--all").stderr
    assert open_entries(agent) == [("APPROVAL", f"{approval.title} true")]
