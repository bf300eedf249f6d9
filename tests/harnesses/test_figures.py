"""What real harnesses' chats cost, across imports and with the tap, and why a call missed the cache."""

import json
import subprocess

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.acp import HermesRig, OpencodeRig
from tests.harnesses.rigs.claude import ClaudeRig
from tests.harnesses.rigs.mm import MmRig
from tests.harnesses.rigs.pi import PiRig
from tests.harnesses.test_claude import STEP_COST
from tests.harnesses.test_tap import tapped
from tests.support.proxies import HOST, URL, CompanyProxy
from tests.support.scripted_model import MODELS, Step
from tests.support.waiting import wait_for
from truss_api.v1 import call_pb2
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED, TURN_STATE_COMPLETED

slow = pytest.mark.slow
# $1.01 on claude-opus-4-6.
HOUR = Step("Done.", input_tokens=1000, cached_tokens=0, cache_write_tokens=100_000, output_tokens=200)


@pytest.fixture
def start(bare_stack, model):
    def start(kind):
        rig = kind(bare_stack, model)
        bare_stack.start()
        return rig

    return start


def on_record(chat):
    return chat.api.GetCostSummary().month


@pytest.mark.slow
def test_an_imported_chat_keeps_its_cost_when_it_goes_on_and_when_it_is_imported_again(start, model):
    rig = start(ClaudeRig)
    stack, prompt = rig.stack, model.script("s", HOUR)
    command = [stack.bin / "claude", "-p", "--model", "claude-opus-4-6", "--output-format", "json", prompt]
    outside = subprocess.run(command, env=stack.env, cwd=stack.project, input="", capture_output=True, text=True)
    native_id = json.loads(outside.stdout)["session_id"]
    chat = Chat(rig, stack.api.ImportSession(harness="claude", native_id=native_id).session)
    wait_for(lambda: not chat.session.importing, "the import")
    assert chat.session.cost_usd == pytest.approx(1.01)
    chat.run("One more.")
    spent = chat.session.cost_usd
    assert 1.01 < spent < 1.01 + 3 * STEP_COST

    again = chat.imported_copy()
    assert (again.session.cost_usd, on_record(again).usd) == pytest.approx((spent, spent))
    assert on_record(again).calls == len(again.calls) == 2


@slow
def test_claude_codes_guess_at_a_local_models_price_is_not_taken(start):
    chat = Chat(start(ClaudeRig), model="gpt-oss:20b")
    chat.run("Hello.")
    assert (chat.session.HasField("cost_usd"), on_record(chat).unpriced_calls) == (False, 1)


@pytest.mark.slow
def test_mms_other_server_has_no_sellers_price(bare_stack, model):
    rig = MmRig(bare_stack, model)
    bare_stack.env.update(AGENT_PROVIDER="openai", AGENT_MODEL="gpt-4o")
    bare_stack.start()
    chat = Chat(rig)
    chat.run("Hello.")
    assert [(call.model, call.HasField("cost_usd")) for call in chat.calls] == [("gpt-4o", False)]


@slow
def test_a_fork_that_is_imported_does_not_count_its_sources_calls_again(start):
    rig = start(ClaudeRig)
    source = Chat(rig)
    source.run("First.")
    fork = Chat(rig, source.api.ForkSession(session_id=source.id).session)
    fork.run("Second.")
    assert len(fork.imported_copy().calls) == 2
    assert on_record(source).usd == pytest.approx(2 * STEP_COST)


@slow
def test_importing_again_keeps_the_spending_of_a_harness_that_stores_no_calls(bare_stack, model):
    rig = OpencodeRig(bare_stack, model)
    config = json.loads(bare_stack.env["OPENCODE_CONFIG_CONTENT"])
    config["provider"]["scripted"]["models"][MODELS[0]]["cost"] = {"input": 10_000, "output": 0}
    bare_stack.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    bare_stack.start()
    chat = Chat(rig)
    chat.run("A dollar.")
    wait_for(lambda: chat.session.cost_usd == pytest.approx(1), "its total")
    again = chat.imported_copy()
    assert (again.session.cost_usd, on_record(again).usd) == pytest.approx((1, 1))
    again.run("Another.")
    wait_for(lambda: again.session.cost_usd == pytest.approx(2), "its next total")


@slow
def test_a_stored_total_counts_only_for_what_is_not_on_record(start):
    chat = Chat(start(HermesRig))
    chat.run("First.")
    chat = chat.imported_copy()
    once = on_record(chat).output_tokens
    chat.run("Second.")
    assert on_record(chat.imported_copy().imported_copy()).output_tokens == 2 * once > 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", [PiRig, pytest.param(MmRig, marks=slow), pytest.param(ClaudeRig, marks=slow)])
def test_cache_writes_count_once_with_the_tap(start, model, kind):
    chat = Chat(start(kind), tap=True)
    chat.run(model.script("s", Step("Done.", cache_write_tokens=500)))
    (call,) = tapped(chat, 1)
    assert (call.input_tokens, call.cached_tokens, call.cache_write_tokens) == (100, 40, 500)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [MmRig, pytest.param(PiRig, marks=slow), pytest.param(ClaudeRig, marks=slow)])
def test_a_switch_of_model_a_compaction_and_a_cold_cache_are_each_named(start, model, kind):
    rig = start(kind)
    chat = Chat(rig, tap=True)

    def miss_of(*steps):
        known = {call.id for call in chat.calls}
        chat.run(model.script(str(len(model.calls)), *steps))
        wait_for(lambda: any(c.exchange_id and not c.side and c.id not in known for c in chat.calls), "the call")
        last = max((call for call in chat.calls if not call.side), key=lambda call: call.start_time.ToNanoseconds())
        miss = chat.api.GetCallDetail(session_id=chat.id, call_id=last.id).change.miss
        return miss, rig.stack.trussctl("session", "call-changes", chat.id, last.id).stdout

    chat.run("First.")
    assert miss_of()[0] == call_pb2.CACHE_MISS_UNSPECIFIED
    miss, said = miss_of(Step("Cold.", cached_tokens=0))
    assert (miss, "may have expired" in said) == (call_pb2.CACHE_MISS_PROVIDER, True)
    chat.configure(model=rig.other_model[0])
    miss, said = miss_of()
    assert (miss, "model was switched" in said, "keeps all" in said) == (call_pb2.CACHE_MISS_MODEL, True, False)
    chat.run("/compact")
    miss, said = miss_of()
    assert (miss, "was compacted" in said) == (call_pb2.CACHE_MISS_COMPACTION, True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [PiRig, pytest.param(ClaudeRig, marks=slow)])
def test_the_tap_goes_by_the_proxy_in_a_harnesss_own_settings(bare_stack, model, tmp_path, kind):
    rig = kind(bare_stack, model)
    with CompanyProxy(tmp_path, model.server_port) as company:
        proxy, authority = f"http://{company.address}", {"NODE_EXTRA_CA_CERTS": str(company.authority)}
        if kind is PiRig:
            models = bare_stack.user_home / ".pi/agent/models.json"
            models.write_text(models.read_text().replace(model.url, URL))
            settings = json.loads(models.with_name("settings.json").read_text())
            rig.write_json(".pi/agent/settings.json", settings | {"httpProxy": proxy})
            bare_stack.env.update(authority)
        else:
            env = {"ANTHROPIC_BASE_URL": URL, "HTTPS_PROXY": proxy, "NO_PROXY": "other.invalid", **authority}
            rig.write_json(".claude/settings.json", {"env": env})
        bare_stack.start()
        chat = Chat(rig, tap=True)
        chat.run("Hello.")
        assert tapped(chat, 1)[0].http_status == 200
    assert set(company.tunnels) == {("http", HOST)}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [PiRig, ClaudeRig])
def test_a_budget_stops_a_turn_midway_and_raising_it_finishes_the_work(start, model, kind):
    rig = start(kind)
    chat = Chat.allowing_all(rig)
    (dear,) = rig.shell("sleep 600")
    dear.output_tokens = 100_000
    rig.stack.trussctl("budget", "set", "1", "--session", chat.id)
    chat.run(model.script("s", dear, *rig.shell("touch done"), Step("Done.")), TURN_STATE_CANCELLED)
    assert "is spent of this chat's budget" in chat.session.held_by
    assert not (rig.stack.project / "done").exists()

    rig.stack.trussctl("budget", "set", "10", "--session", chat.id)
    chat.finish(chat.turns[1], TURN_STATE_COMPLETED)
    assert (rig.stack.project / "done").exists()
