"""Requests to the model: streamed, watched for stalls, retried, and explained when they fail."""

import asyncio
import functools
import itertools
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx2
import openai
from msgspec.structs import replace

from truss_mm import AgentError, Json, scripted
from truss_mm.config import Config
from truss_mm.events import Called, Delta, Event, Notice, Replied
from truss_mm.history import estimate_text
from truss_mm.network import transport_to
from truss_mm.providers import SCRIPTED
from truss_mm.reply import Draft
from truss_mm.served import served_window

_RETRIES = 3
_BUSY = (408, 429, 502, 503, 504, 529)
_LONGEST_WAIT_SECONDS = 60
_CONNECT_SECONDS = 10
_ERROR_LENGTH = 600
_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum context|too many tokens", re.IGNORECASE)


class Unreachable(AgentError):
    """The server is not there or does not let us in, so no request can work."""


class WindowFull(AgentError):
    """The server says that the request is larger than its window."""


class _BrokenOff(AgentError):
    """The reply stalled, or ended before it was whole."""


class Busy(AgentError):
    """The server's status says that the same request may work later."""

    def __init__(self, message: str, status: int, retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.seconds = min(int(retry_after), _LONGEST_WAIT_SECONDS) if retry_after.isdecimal() else None


class Engine:
    def __init__(self, config: Config, emit: Callable[[Event], None]) -> None:
        self.model = config.settings.model
        self._config = config
        self._emit = emit
        self._server = config.server
        # The rows of `/models`, by id; and the model that the window is known for.
        self._listed: dict[str, Json] = {}
        self._measured = ""

    async def models(self) -> list[str]:
        """Asks what the server has, and takes the first if none was set."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS * 2):
                with self._explained():
                    page = await self._client.get("/models", cast_to=object)
        except TimeoutError as error:
            raise Unreachable(f"No list of models came from {self._server}. {self._config.provider.start}.") from error
        if not isinstance(page, dict):
            raise AgentError(f"What answers at {self._config.base_url} is not a model server. Check the address.")
        self._listed = {str(row["id"]): row for row in page.get("data") or () if isinstance(row, dict) and "id" in row}
        names = [name for name in self._listed if "embed" not in name.lower()]
        if not self.model and not names:
            advice = self._config.provider.fetch.format(model="MODEL")
            raise AgentError(f"There is no model on {self._server}. {advice}.")
        if not self.model and self._config.provider.local:
            self.model = names[0]
        return names

    async def measure_window(self) -> None:
        """Comes before `reply`. It is asked each time, since the server may have been set anew."""
        if not self.model:
            names = await self.models()
            if not self.model:
                raise AgentError(f"Choose a model: set `model` or AGENT_MODEL, such as to {names[0]}.")
        window = self._config.window
        if self._measured != self.model:
            self._measured, window.served, window.inferred = self.model, None, None
        served = await served_window(self._config, self._key, self.model, self._listed.get(self.model, {}))
        if served:
            window.served, window.inferred = served, None

    async def reply(self, messages: list[Json], tools: list[Json], *, quiet: bool = False) -> Replied:
        """`quiet` is for mm's own questions, whose answers are not for the person to watch."""
        body = self._body(messages, tools)
        streamed, retry_of, retries = True, "", itertools.count(1)
        while True:
            now = datetime.now(UTC).isoformat()
            call = Called(uuid.uuid4().hex, self.model, self._config.provider_name, now, retry_of)
            try:
                return await self._attempt(call, body, Draft(self._ignore if quiet else self._emit), streamed=streamed)
            except _BrokenOff as error:
                if not streamed:
                    raise
                streamed = False
                self._emit(Notice(f"{error} Asking once more, without streaming.", warning=True))
            except Busy as error:
                if (retry := next(retries)) > _RETRIES:
                    raise
                seconds = 2**retry if error.seconds is None else error.seconds
                self._emit(Notice(f"{error} Retry {retry} of {_RETRIES} in {seconds} s.", warning=True))
                await asyncio.sleep(seconds)
            retry_of = call.id

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.close()

    @property
    def _key(self) -> str:
        variable = self._config.key_variable
        key = os.environ.get(variable, "").strip() if variable else "none"
        if not re.fullmatch(r"[!-~]+", key):
            fault = "holds something other than a key" if key else "is not set"
            raise Unreachable(f"The key for {self._server} is to be in ${variable}, which {fault}.")
        return key

    @functools.cached_property
    def _client(self) -> openai.AsyncOpenAI:
        url = os.environ.get("MM_SEND_TO") or self._config.base_url
        transport = httpx2.MockTransport(scripted.respond) if self._config.provider is SCRIPTED else transport_to(url)
        return openai.AsyncOpenAI(
            base_url=url,
            api_key=self._key,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(transport=transport),
        )

    def _body(self, messages: list[Json], tools: list[Json]) -> Json:
        settings = self._config.settings
        optional = {
            "tools": tools or None,
            "temperature": settings.temperature,
            self._config.provider.limit_parameter: settings.max_tokens,
        }
        return {"model": self.model, "messages": messages} | {k: v for k, v in optional.items() if v is not None}

    async def _attempt(self, call: Called, body: Json, draft: Draft, *, streamed: bool) -> Replied:
        self._emit(call)
        try:
            with self._explained():
                await (self._stream if streamed else self._fetch)(body, draft)
            call = replace(call, http_status=200)
            return self._checked(draft.whole(call.provider), body, draft.prompt_tokens)
        except AgentError as error:
            call = replace(call, error=str(error), http_status=getattr(error.__cause__, "status_code", None))
            raise
        except asyncio.CancelledError:
            draft.stop_reason = "cancelled"
            raise
        finally:
            self._emit(draft.measured(call))

    def _checked(self, reply: Replied, body: Json, counted: int) -> Replied:
        """If the server read only part of the request, says so, and keeps its count from hiding the true size."""
        sent, window = estimate_text(*body["messages"], *body.get("tools", ())), self._config.window
        if not self._config.provider.local or not window.notes_loss(sent, counted):
            return reply
        loss = f"The model read only {counted:,} of about {sent:,} tokens, so this reply was made without the rest."
        advice = f"mm keeps within {window.tokens:,} from now on. {self._config.provider.widen}."
        self._emit(Notice(f"{loss} {advice}", warning=True))
        return replace(reply, tokens=reply.tokens - counted + sent)

    async def _stream(self, body: Json, draft: Draft) -> None:
        seconds = self._config.settings.stall_timeout
        try:
            async with asyncio.timeout(seconds) as watchdog:
                create = self._client.chat.completions.create
                async with await create(**body, stream=True, stream_options={"include_usage": True}) as chunks:
                    async for chunk in chunks:
                        watchdog.reschedule(asyncio.get_running_loop().time() + seconds)
                        draft.absorb(chunk.to_dict(warnings=False))
        except TimeoutError as error:
            if not draft.stop_reason:
                raise _BrokenOff(f"The model was silent for {seconds:g} s (stallTimeout).") from error
        if not draft.stop_reason:
            raise _BrokenOff("The reply broke off.")

    async def _fetch(self, body: Json, draft: Draft) -> None:
        seconds = self._config.settings.request_timeout
        try:
            async with asyncio.timeout(seconds):
                completion = await self._client.chat.completions.create(**body)
        except TimeoutError as error:
            advice = "Restart it, or raise `requestTimeout` for a slow model."
            raise AgentError(f"No reply came from {self._server} in {seconds:g} s. {advice}") from error
        draft.absorb(completion.to_dict(warnings=False))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raise self._refusal(error) from error
        except (openai.APIConnectionError, httpx2.TransportError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIError) else error
            if isinstance(cause, httpx2.ReadError | httpx2.RemoteProtocolError):
                raise _BrokenOff(f"The connection to {self._server} broke. See its log.") from error
            detail = f" ({cause})" if "SSL" in str(cause) or isinstance(cause, httpx2.ProxyError) else ""
            advice = f"{self._config.provider.start}, or choose another provider or address."
            raise Unreachable(f"Cannot reach {self._server}{detail}. {advice}") from error
        except openai.APIError as error:
            said = self._said(error, f"The model failed on {self._server}")
            # A gateway that has begun its stream puts the status in the error's code.
            status = next((status for status in _BUSY if str(status) == str(error.code)), None)
            raise Busy(str(said), status) if status else said from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise _BrokenOff(f"The answer of {self._server} is not a chat completion. Check the address.") from error

    def _refusal(self, error: openai.APIStatusError) -> AgentError:
        status, variable = error.status_code, self._config.key_variable
        if status == 401:  # its text may quote the key
            advice = f"Check ${variable}." if variable else "Put one in a variable, and name that in `apiKeyEnv`."
            return Unreachable(f"A valid key is needed for {self._server} (HTTP 401). {advice}")
        said = self._said(error, f"HTTP {status} from {self._server}")
        if status in _BUSY:
            return Busy(str(said), status, error.response.headers.get("retry-after", ""))
        if status == 404 and error.request.method == "POST" and "model" in str(error.body).lower():
            return AgentError(f"{said} {self._config.provider.fetch.format(model=self.model)}, or set `model`.")
        if status == 404:
            return AgentError(f"{said} Check the address, which usually ends in /v1.")
        return said

    def _said(self, error: openai.APIError, lead: str) -> AgentError:
        body = error.body if isinstance(error.body, dict) else {}
        text = str(body.get("message") or error.body or error)
        message = f"{lead}: {' '.join(text.split())[:_ERROR_LENGTH].rstrip('.')}."
        if not _OVERFLOW.search(text):
            return AgentError(message)
        # llama.cpp names its window here, and so Docker Model Runner does.
        if isinstance(served := body.get("n_ctx"), int) and served > 0:
            self._config.window.served = served
        return WindowFull(f"{message} {self._config.provider.widen}, or set `contextWindow` to the one that it has.")

    @staticmethod
    def _ignore(delta: Delta) -> None:
        pass
