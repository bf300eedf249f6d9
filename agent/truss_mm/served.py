"""Asking a server which window it gives a model. OpenAI's protocol has no way, so each has one of its own."""

from contextlib import suppress

import httpx2

from truss_mm import Json
from truss_mm.config import Config
from truss_mm.network import transport_to

_ANSWER_SECONDS = 5
# By a model's `owned_by`, for a server that was given only as an address.
_OWNERS = {"library": "ollama", "llamacpp": "llamacpp", "organization_owner": "lmstudio"}
# In a row of `/models`: vLLM's, OpenRouter's and Groq's.
_LISTED_AS = ("max_model_len", "context_length", "context_window")


async def served_window(config: Config, key: str, model: str, row: Json) -> int | None:
    """`row` is the model's in `/models`. None if the server does not say."""
    kind = _OWNERS.get(str(row.get("owned_by")), config.settings.provider)
    ask = {"ollama": _ollama, "llamacpp": _llamacpp, "lmstudio": _lmstudio}.get(kind)
    found = None
    if ask:
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            async with httpx2.AsyncClient(
                base_url=config.base_url.removesuffix("/v1"),
                headers={"Authorization": f"Bearer {key}"},
                transport=transport_to(config.base_url),
                timeout=_ANSWER_SECONDS,
            ) as server:
                found = await ask(server, model, config)
    # These two list what a model was trained for, if anything, and give it far less.
    listed = [] if kind in ("ollama", "lmstudio") else [row.get(name) for name in _LISTED_AS]
    return next((size for size in (found, *listed) if isinstance(size, int) and size > 0), None)


async def _ollama(server: httpx2.AsyncClient, model: str, config: Config) -> object:
    """It chooses a window as it loads a model, which a request with no prompt makes it do."""
    await server.post("/api/generate", json={"model": model}, timeout=config.settings.request_timeout)
    loaded = {each["name"].lower(): each for each in (await server.get("/api/ps")).json()["models"]}
    return (loaded.get(model.lower()) or loaded[f"{model.lower()}:latest"])["context_length"]


async def _llamacpp(server: httpx2.AsyncClient, model: str, config: Config) -> object:
    return (await server.get("/props", params={"model": model})).json()["default_generation_settings"]["n_ctx"]


async def _lmstudio(server: httpx2.AsyncClient, model: str, config: Config) -> object:
    """It knows only once a request has loaded the model."""
    listed = {each["id"]: each for each in (await server.get("/api/v0/models")).json()["data"]}
    return listed[model]["loaded_context_length"]
