"""List prices, whose calls get them, and the prices that an operator gives."""

import json

import pytest

from tests.server.test_cost import SONNET, SONNET_USD, call, session_of
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.exchanges.usage import add_usage
from truss_api.v1.item_pb2 import Call
from truss_server.extras.cost.prices import add_prices

HOUR = {
    "input_tokens": 1000,
    "output_tokens": 200,
    "cache_creation_input_tokens": 100_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 100_000},
}
OWN = {"model": "own-model", "provider": "ollama", "input_tokens": 1_000_000, "cached_tokens": 2_000_000}


async def listed(call, *usages):
    for usage in usages:
        add_usage(call, usage)
    await add_prices([call])
    return call.cost_usd if call.HasField("cost_usd") else None


@pytest.mark.parametrize(
    ("more", "usd"),
    [
        ({}, 1.01),
        ({"cache_creation": {"ephemeral_5m_input_tokens": 100_000, "ephemeral_1h_input_tokens": 0}}, 0.635),
        ({"server_tool_use": {"web_search_requests": 3}}, 1.04),
        # Parts that come to more than their whole are left out.
        ({"cache_creation": {"ephemeral_1h_input_tokens": 900_000}}, 0.635),
        ({"cache_creation": "odd", "server_tool_use": {"web_search_requests": -1}}, 0.635),
    ],
)
async def test_all_that_a_provider_says_it_used_is_priced(more, usd):
    assert await listed(Call(model="claude-opus-4-6", provider="anthropic"), HOUR, more) == pytest.approx(usd)


async def test_openais_cache_writes_and_service_tier_are_priced():
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0, "prompt_tokens_details": {"cache_write_tokens": 100_000}}
    usual, flex = [
        await listed(Call(model="gpt-6-sol", provider="api.openai.com"), usage | {"service_tier": tier})
        for tier in ("default", "flex")
    ]
    assert (usual, flex) == pytest.approx((0.25, 0.125))


@pytest.mark.parametrize("usage", ["[]", "{", json.dumps({"prompt_tokens": None}), json.dumps({"input_tokens": "x"})])
async def test_a_usage_that_cannot_be_read_leaves_the_counts_to_go_by(usage):
    assert await listed(Call(**SONNET, provider_usage=usage)) == pytest.approx(SONNET_USD)


@pytest.mark.parametrize(
    "provider",
    [
        *("llama.cpp", "llamacpp", "ollama", "lm-studio", "vllm", "localhost", "127.0.0.1", "::1", "192.168.1.20"),
        *("100.101.102.103", "fd7a:115c:a1e0::1", "gpubox", "GPU.local", "gpu.lan", "gpu.tail1234.ts.net."),
        "host.docker.internal",
    ],
)
async def test_a_model_on_ones_own_server_has_no_sellers_price(provider):
    assert await listed(Call(**SONNET | {"provider": provider, "model": "deepseek-chat"})) is None


@pytest.mark.parametrize("provider", ["", "deepseek", "deepseek-official", "api.deepseek.com", "gateway.example.com"])
async def test_one_at_its_seller_or_behind_a_public_gateway_has(provider):
    assert await listed(Call(**SONNET | {"provider": provider, "model": "deepseek-chat"})) > 0


def test_a_given_price_holds_for_past_and_future_calls_until_it_is_removed(node, bare_stack):
    kept, deleted = node.new_session(), node.new_session()
    node.emit(kept, call("a", **OWN, output_tokens=1_000_000), call("b", **OWN, cost_usd=7))
    node.emit(deleted, call("a", **OWN))
    node.api.DeleteSession(session_id=deleted)
    assert "price set" in bare_stack.trussctl("cost").stderr

    def figures():
        calls = node.api.ListCalls(session_id=kept).calls
        each = [call.cost_usd if call.HasField("cost_usd") else None for call in calls]
        return each, session_of(node, kept).cost_usd, node.api.GetCostSummary().today.usd

    assert "2" in bare_stack.trussctl("price", "set", "Own-Model", "--input", "1", "--output", "10").stderr
    assert figures() == ([13, 7], 20, 23)
    bare_stack.trussctl("price", "set", "own-model", "--input", "1", "--output", "10", "--cached", "0")
    node.emit(kept, call("c", **OWN))
    assert figures() == ([11, 7, 1], 19, 20)
    assert bare_stack.trussctl("price", "list", "-q").stdout.split() == ["own-model"]
    bare_stack.trussctl("price", "remove", "OWN-MODEL")
    assert figures() == ([None, 7, None], 7, 8)
    with refused(Reason.NOT_FOUND, "No price"):
        node.api.RemovePrice(model="own-model")


def test_a_given_price_stands_before_the_list_price(node):
    session_id = node.new_session()
    node.api.SetPrice(price={"model": SONNET["model"], "input_usd": 0, "output_usd": 0})
    node.emit(session_id, call("a", **SONNET))
    assert (session_of(node, session_id).cost_usd, node.api.GetCostSummary().today.unpriced_calls) == (0, 0)
    node.api.RemovePrice(model=SONNET["model"])
    assert session_of(node, session_id).cost_usd == pytest.approx(SONNET_USD)
    for amount in (-1, float("nan"), float("inf")):
        with refused(Reason.INVALID, "from 0"):
            node.api.SetPrice(price={"model": "m", "cached_usd": amount})
    with refused(Reason.INVALID, "blank"):
        node.api.SetPrice(price={"model": " "})
