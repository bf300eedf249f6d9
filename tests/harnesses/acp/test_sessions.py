"""Starting, resuming, listing and configuring a session over ACP."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.puppet import SESSION_ID, text
from tests.support.waiting import wait_for
from truss_api.v1 import item_pb2
from truss_api.v1.turn_pb2 import TURN_STATE_FAILED

RESUMES = {"loadSession": True, "sessionCapabilities": {"resume": {}}}


def options(model="small", fast=False):
    groups = [{"group": "g", "name": "G", "options": [{"value": name, "name": name} for name in ("small", "large")]}]
    return [
        {"id": "llm", "name": "LLM", "category": "model", "type": "select", "currentValue": model, "options": groups},
        {"id": "fast", "name": "Fast", "type": "boolean", "currentValue": fast},
        {"id": "novel", "name": "Of a later version", "type": "slider", "currentValue": 3},
    ]


def restart(agent, chat, turn, capabilities):
    """Ends the turn and the process, and returns the next turn, for which a new process has been initialized."""
    agent.end_turn()
    chat.finish(turn)
    agent.exit()
    wait_for(lambda: not chat.session.harness_running, "the exit to be noticed")
    turn = chat.send("Again.")
    agent.connect(capabilities)
    return turn


def test_settings_are_switched_followed_and_restored(agent):
    modes = {"currentModeId": "ask", "availableModes": [{"id": name, "name": name} for name in ("ask", "code", "plan")]}
    chat, turn = agent.begin(RESUMES, configOptions=options(), modes=modes)
    wait_for(lambda: chat.settings == {"mode": "ask", "model": "small", "fast": "off"}, "the settings")

    chat.configure(model="large")
    asked = agent.serve("session/set_config_option", configOptions=options("large"))
    assert asked == {"sessionId": SESSION_ID, "configId": "llm", "value": "large"}
    chat.configure(mode="code")
    assert agent.serve("session/set_mode")["modeId"] == "code"
    chat.configure(fast="on")
    agent.refuse("session/set_config_option", "Not on your plan")
    (notice,) = wait_for(lambda: chat.items("notice"), "the refusal")
    assert "Not on your plan" in notice.text and chat.settings["fast"] == "off"

    agent.update("config_option_update", configOptions=options("large", fast=True))
    agent.update("current_mode_update", currentModeId="plan")
    wait_for(lambda: chat.settings == {"mode": "plan", "model": "large", "fast": "on"}, "the agent's own switches")

    turn = restart(agent, chat, turn, RESUMES)
    agent.serve("session/resume", configOptions=options(), modes=modes)
    assert agent.serve("session/set_config_option", configOptions=options("large"))["value"] == "large"
    rest = [agent.receive()]
    agent.send(id=rest[0]["id"], result={})
    rest.append(agent.receive())
    agent.send(id=rest[1]["id"], result={})
    assert {request["method"]: request["params"] for request in rest} == {
        "session/set_mode": {"sessionId": SESSION_ID, "modeId": "plan"},
        "session/set_config_option": {"sessionId": SESSION_ID, "configId": "fast", "type": "boolean", "value": True},
    }
    assert agent.take_prompt() == [text("Again.")]


def test_commands_context_and_a_cost_that_is_not_counted_twice(agent):
    def spend(total):
        agent.update("usage_update", used=900, size=8000, cost={"amount": total, "currency": "USD"})

    chat, turn = agent.begin(RESUMES)
    command = {"name": "test", "description": "Runs them", "input": {"hint": "path"}}
    agent.update("available_commands_update", availableCommands=[command])
    spend(0.25)
    spend(0.75)
    turn = restart(agent, chat, turn, RESUMES)
    assert [(c.name, c.description, c.hint) for c in chat.session.commands] == [("test", "Runs them", "path")]
    assert (chat.session.context.used, chat.session.context.size, chat.session.cost_usd) == (900, 8000, 0.75)

    # It says nothing of its total on resuming, so its first report has this turn's cost in it.
    agent.serve("session/resume")
    agent.take_prompt()
    spend(1.0)
    agent.end_turn()
    chat.finish(turn)
    assert chat.session.cost_usd == 1.0


def test_a_refused_resume_falls_back_to_a_load_whose_replay_is_dropped(agent):
    chat, turn = agent.begin(RESUMES)
    agent.say("Once.")
    turn = restart(agent, chat, turn, RESUMES)
    agent.refuse("session/resume", "Not this one")
    load = agent.expect("session/load")
    agent.say("Go.", "user_message_chunk")
    agent.say("Once.")
    agent.update("tool_call", toolCallId="old", title="Replayed")
    agent.send(id=load["id"], result=None)
    agent.take_prompt()
    agent.say("Twice.")
    agent.end_turn()
    chat.finish(turn)

    assert load["params"]["sessionId"] == SESSION_ID
    assert [item.text for item in chat.items("message")] == ["Go.", "Once.", "Again.", "Twice."]
    assert chat.items("tool_call") == []


def test_closing_a_chat_closes_the_agents_session(agent):
    chat, turn = agent.begin({"sessionCapabilities": {"close": {}}})
    agent.end_turn()
    chat.finish(turn)
    chat.api.CloseSession(session_id=chat.id)

    assert agent.serve("session/close") == {"sessionId": SESSION_ID}


@pytest.mark.parametrize("terminal", [True, False])
def test_sign_in_first_names_the_way(agent, terminal):
    methods = [{"id": "key", "name": "Key", "description": "Set ACME_KEY"}]
    methods += [
        {"id": "tui", "name": "Log in", "type": "terminal", "args": ["--login"], "env": {"A": "b c"}}
    ] * terminal
    chat = Chat(agent)
    turn = chat.send("Go.")
    agent.connect(authMethods=methods)
    agent.refuse("session/new", "Authentication required", -32000)

    error = chat.finish(turn, TURN_STATE_FAILED).error
    assert error.startswith(f"Sign in to {agent.name} first")
    assert ("`A='b c' " in error and f"{shlex.join(agent.command[1:])} --login`" in error) == terminal
    assert ("Set ACME_KEY" in error) != terminal


def test_a_declared_way_to_sign_in_is_tried_once(unregistered):
    agent = unregistered
    agent.declare('login = "acme login"\nquirks.auth_method = "saved-login"')
    chat = Chat(agent)
    turn = chat.send("Go.")
    agent.connect()
    agent.refuse("session/new", "Authentication required", -32000)
    assert agent.serve("authenticate") == {"methodId": "saved-login"}
    agent.serve("session/new", sessionId=SESSION_ID)
    agent.take_prompt()
    agent.fail_turn("The login has expired", -32000)

    error = chat.finish(turn, TURN_STATE_FAILED).error
    assert "run `acme login`" in error and "has expired" in error


def test_another_version_of_the_protocol_is_named(agent):
    chat = Chat(agent)
    turn = chat.send("Go.")
    agent.connect(protocolVersion=2)

    assert "ACP version 2, and Truss speaks version 1" in chat.finish(turn, TURN_STATE_FAILED).error


def test_chats_are_listed_page_by_page_and_imported_from_a_replay(unregistered):
    agent, api, folder = unregistered, unregistered.stack.api, str(unregistered.stack.project)
    agent.declare('history = "truss_agent.harnesses.acp.history:AcpHistory"')
    stored = f"stored-by-{agent.name}"  # another test's chat on this hub may hold SESSION_ID

    def list_chats():
        agent.connect({"loadSession": True, "sessionCapabilities": {"list": {}}})
        agent.serve("session/list", sessions=[{"sessionId": "first", "cwd": folder}], nextCursor="more")
        wanted = {"sessionId": stored, "cwd": folder, "title": "Old", "updatedAt": "2026-01-02T03:04:05Z"}
        assert agent.serve("session/list", sessions=[{"title": "No id"}, wanted]) == {"cursor": "more"}

    with ThreadPoolExecutor() as pool:
        listing = pool.submit(api.ListNativeSessions, harness=agent.name)
        list_chats()
        agent.exit()
        assert [chat.native_id for chat in listing.result().sessions] == [stored, "first"]
        assert ["unknown shape" in problem for problem in listing.result().problems] == [True]
        importing = pool.submit(api.ImportSession, harness=agent.name, native_id=stored)
        list_chats()
        agent.exit()
        chat = Chat(agent, importing.result().session)
    list_chats()
    load = agent.expect("session/load")
    agent.say("Why?", "user_message_chunk")
    agent.update("tool_call", toolCallId="t", title="Look", status="completed")
    agent.update("agent_message_chunk", content=7)
    agent.say("Because.")
    agent.send(id=load["id"], result={})
    agent.exit()
    wait_for(lambda: not chat.session.importing, "the import")

    assert (chat.session.title, [item.text for item in chat.items("message")]) == ("Old", ["Why?", "Because."])
    assert [item.status for item in chat.items("tool_call")] == [item_pb2.ITEM_STATUS_COMPLETED]
    assert ["Update 3 of the replay" in item.text for item in chat.items("notice")] == [True]
