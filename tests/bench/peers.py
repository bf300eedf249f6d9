"""Truss beside a bare pipe and acpx, an ACP client with no daemon, on the same fake agent."""

import json
import shlex
import subprocess
import time
from contextlib import closing
from statistics import median

from playwright.sync_api import expect

from tests.bench._bare import BareFakeAgent
from tests.bench._browsing import workspace
from tests.bench._figures import Figure, milliseconds, percentile
from tests.bench._reading import Reader
from tests.bench.streaming import FLOOD, STAMPS, delays, flood_rate
from tests.support import fake_agent, pinned

RUNS = 15
# Notes the wall clock when each of the agent's readings is first in the page.
WATCH_STAMPS = r"""panel => {
    window.seen = new Map();
    new MutationObserver(() => {
        const now = performance.timeOrigin + performance.now();
        const text = [...panel.querySelectorAll(".chat-reply")].at(-1)?.textContent ?? "";
        for (const stamp of text.slice(-1000).match(/(?<= )\d{9,}/g) ?? []) if (!seen.has(stamp)) seen.set(stamp, now);
    }).observe(panel, {childList: true, subtree: true, characterData: true});
}"""


def run(stack):
    api = stack.start().api
    fake_agent.install(api)
    session_id = api.CreateSession(harness="fake", folder=str(stack.project)).session.id
    api.wait_turn(api.SendPrompt(session_id=session_id, text="start").turn)
    acpx = [pinned.node(), pinned.program("acpx")]

    def on_a_pipe(prompt):
        with closing(BareFakeAgent(stack, stack.project)) as bare:
            bare.prompt(prompt)
            yield from bare.chunks()

    def through_acpx(prompt):
        command = [*acpx, "--agent", shlex.join(fake_agent.COMMAND), "--format", "json", "exec", prompt]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=stack.env, cwd=stack.project, **pipes) as process:
            for message in map(json.loads, process.stdout):
                if update := message.get("params", {}).get("update"):
                    yield update["content"]["text"]

    def through_truss(prompt):
        with closing(Reader(stack, [session_id])) as reader:
            api.SendPrompt(session_id=session_id, text=prompt)
            yield from reader.texts()

    ways = {"bare pipe": on_a_pipe, "acpx": through_acpx, "Truss": through_truss}
    with workspace(stack) as ui:
        panel = ui.open("chat", session=session_id)
        expect(panel).to_contain_text("echo: start")
        panel.evaluate(WATCH_STAMPS)
        api.wait_turn(api.SendPrompt(session_id=session_id, text=STAMPS).turn)
        boot = (time.time_ns() - time.monotonic_ns()) / 1e6
        drawn = [at - boot - int(stamp) / 1e6 for stamp, at in ui.page.evaluate("[...seen]")]
    yield Figure("write to the browser's DOM, median", median(drawn), "ms", under=40)
    for name, way in ways.items():
        measured, ours = delays(way(STAMPS)), name == "Truss"
        yield Figure(f"write to client, {name}: median", median(measured), "ms", under=10 if ours else None)
        yield Figure(f"write to client, {name}: p99", percentile(measured, 99), "ms", under=25 if ours else None)
    rates = {name: flood_rate(way(FLOOD)) for name, way in ways.items()}
    yield from (Figure(f"flat out, {name}: chunks a second", rate, "/s") for name, rate in rates.items())
    yield Figure("flat out, Truss against acpx", rates["Truss"] / rates["acpx"], "x", over=3)

    def version():
        subprocess.run([*acpx, "--version"], env=stack.env, capture_output=True, check=True)

    pairs = [(milliseconds(lambda: stack.trussctl("session", "list")), milliseconds(version)) for _ in range(RUNS)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    yield Figure("`acpx --version`, median", theirs, "ms")
    yield Figure("`trussctl session list` against it", ours / theirs, "x", under=0.75)
