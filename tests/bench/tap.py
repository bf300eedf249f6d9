"""What the model tap adds to the first token, and what a long conversation takes on disk."""

import http.client
import json
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from tests.bench._figures import Figure
from tests.harnesses.chat import Chat
from tests.harnesses.rigs.pi import PiRig
from tests.support import fake_agent
from tests.support.scripted_model import ScriptedModel, Step, ToolCall
from tests.support.waiting import wait_for

SOURCE = Path(__file__).parents[2] / "agent"
REQUESTS = 200
CALLS = 200
PROMPT_BYTES = 100_000
FILE_BYTES = 2000


def run(stack):
    with ScriptedModel() as model:
        rig = PiRig(stack, model)
        plugin = stack.home.plugins / "tapped"
        plugin.mkdir(parents=True)
        entry = f'name = "tapped"\ncommand = {json.dumps(fake_agent.COMMAND)}\n'
        (plugin / "truss-plugin.toml").write_text(
            f'[[harness]]\n{entry}tap = {{variable = "URL", default = "{model.url}"}}'
        )
        stack.start()
        yield from storage(rig)
        yield from delay(stack, model)


def delay(stack, model):
    """This process stands for the harness, at the address that the node gave one."""
    session = stack.api.CreateSession(harness="tapped", folder=str(stack.project), tap=True).session
    stack.api.wait_turn(
        stack.api.SendPrompt(session_id=session.id, text=fake_agent.script({"say_environment": 0})).turn
    )
    tapped = json.loads([item.text for item in stack.api.items(session.id) if item.HasField("message")][-1])["URL"]
    body = json.dumps(
        {"stream": True, "messages": [{"role": "user", "content": "word " * (PROMPT_BYTES // 5)}]}
    ).encode()
    times = {model.url: [], tapped: []}
    for _ in range(REQUESTS):
        for url, taken in times.items():
            time.sleep(0.02)  # recording the last call is then not counted against this one
            with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
                start = time.perf_counter()
                connection.request("POST", f"{urlsplit(url).path}/chat/completions", body)
                response = connection.getresponse()
                assert any(b'"content": "ok' in line for line in response)
                taken.append((time.perf_counter() - start) * 1000)
                response.read()
    yield Figure("first token of a 100 KB request, direct: median", median(times[model.url]), "ms")
    yield Figure("the tap adds", median(times[tapped]) - median(times[model.url]), "ms", under=5)


def storage(rig):
    """pi reads one more piece of source code with each call."""
    source = "".join(path.read_text() for path in sorted(SOURCE.rglob("*.py")))
    for number in range(CALLS - 1):
        (rig.stack.project / f"part{number}.py").write_text(source[number * FILE_BYTES :][:FILE_BYTES])
    words = random.Random(1).sample(source.split(), 20 * CALLS)
    steps = [
        Step(" ".join(words[20 * n :][:20]), tools=[ToolCall("read", {"path": f"part{n}.py"})])
        for n in range(CALLS - 1)
    ]
    sizes = {}
    for tap in (False, True):
        before = used_bytes(rig.stack)
        chat = Chat(rig, tap=tap)
        chat.run(rig.model.script("read", *steps))
        wait_for(
            lambda chat=chat, tap=tap: sum(bool(call.exchange_id) == tap for call in chat.calls) == CALLS, "the calls"
        )
        sizes[tap] = used_bytes(rig.stack) - before
    last = rig.stack.api.GetCallDetail(session_id=chat.id, call_id=chat.calls[-1].id).request_size
    yield Figure(f"the last request of {CALLS}", last / 1000, "KB")
    yield Figure("the chat's pages in the database, untapped", sizes[False] / last, "times")
    yield Figure("what the tap adds to those", (sizes[True] - sizes[False]) / last, "times", under=3)


def used_bytes(stack):
    stack.api.SearchItems(text="so that the index is current")
    with closing(sqlite3.connect(f"file:{stack.home.hub / 'truss.db'}?mode=ro", uri=True)) as database:
        pages, free, size = (
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size
