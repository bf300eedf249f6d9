"""Who may call, what a harness inherits, and text that must stay text."""

import json
import shutil

import httpx
import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.waiting import wait_for
from truss_api.errors import Reason, TrussError
from truss_api.v1 import token_pb2

HOSTILE = (
    "'; DROP TABLE items; -- $(touch pwned) `touch pwned` <script>x</script> [red]%s{0}"
    "\x1b]0;t\x07\r\nA: b\0=1+1 \\u0041"
)


def environment(chat):
    chat.run({"say_environment": True})
    return json.loads(chat.sent_text())


@pytest.mark.parametrize("token", [None, "truss_guessed"])
def test_no_rpc_answers_a_stranger(shared_stack, token):
    promises.closed(shared_stack.home.grpc_address.read(), token)


@pytest.mark.parametrize("method", ["SessionService/ListSessions", "WatchService/Watch"])
def test_the_web_port_refuses_strangers_and_foreign_pages(shared_stack, method):
    url = f"{shared_stack.home.web_url.read()}/truss_api.v1.{method}"
    token = {"authorization": f"Bearer {shared_stack.home.operator_token.read()}"}

    def post(headers):
        headers = {"content-type": "application/grpc-web+proto", **headers}
        return httpx.post(url, content=bytes(5), headers=headers, trust_env=False, timeout=60)

    assert b"BAD_TOKEN" in post({}).content
    assert post(token | {"origin": "http://elsewhere.invalid"}).status_code == 403
    assert post(token | {"host": "elsewhere.invalid"}).is_client_error


def test_a_harness_gets_its_own_identity_and_none_of_its_parents(shared_stack, open_chat):
    chat = open_chat(shared_stack, env={"OPENAI_API_KEY": "key-${WORK_KEY}"})
    env = environment(chat)

    assert (env["OPENAI_API_KEY"], env["ANTHROPIC_API_KEY"]) == ("key-w0rk", "dummy")
    assert not env.keys() & {"CLAUDECODE", "TRUSS_HOME", "TRUSS_HARNESS_PATH", "GRPC_VERBOSITY"}
    assert shutil.which("trussctl", path=env["PATH"]) and not shutil.which("python", path=env["PATH"])
    assert env["TRUSS_HUB"] == shared_stack.home.grpc_address.read()
    agent = shared_stack.connect(env["TRUSS_TOKEN"])
    caller = agent.GetStatus().caller
    assert (caller.role, caller.session_id) == (token_pb2.ROLE_AGENT, chat.id)
    with pytest.raises(TrussError) as refusal:
        agent.AnswerApproval(approval_id="any", option_id="yes")
    assert refusal.value.reason == Reason.FORBIDDEN

    chat.api.CloseSession(session_id=chat.id)
    wait_for(lambda: not chat.session().harness_running, "the harness to stop")
    promises.closed(env["TRUSS_HUB"], env["TRUSS_TOKEN"])


def test_inherited_keys_are_listed_and_a_profile_can_drop_one(shared_stack, chat):
    def add(**fields):
        definition = {"name": chat.name, "command": fake_agent.COMMAND, **fields}
        return chat.api.AddHarness(definition=definition).harnesses[0]

    assert add().inherited_keys == ["ANTHROPIC_API_KEY"]
    assert add(unset_env=["ANTHROPIC_API_KEY"]).inherited_keys == []
    chat.run({"say_environment": True})
    assert "ANTHROPIC_API_KEY" not in json.loads(chat.items("message")[-1].text)


def test_hostile_text_stays_text_in_prompts_arguments_and_variables(shared_stack, open_chat):
    word = HOSTILE.replace("\0", "")
    chat = open_chat(shared_stack, f"--ignored={word}", env={"WORD": word})

    assert environment(chat)["WORD"] == word
    promises.literal(chat, HOSTILE)
    assert list(chat.folder.iterdir()) == []
