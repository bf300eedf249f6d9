"""The fake agent as a harness that loads a project's own settings, and says whether it was allowed to."""

import json

from tests.support import fake_agent

NAME = "wary"
SETTINGS = "wary.json"
SAY_TRUST = fake_agent.script({"run": 'echo "$TRUSTED" > trusted.txt'})


def install(stack):
    folder = stack.home.plugins / NAME
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truss-plugin.toml").write_text(f"""
        [[harness]]
        name = "{NAME}"
        command = {json.dumps(fake_agent.COMMAND)}
        trust = {{ files = ["{SETTINGS}"], trusted.env.TRUSTED = "yes", untrusted.env.TRUSTED = "no" }}
    """)
    stack.api.RescanHarnesses()


def start_chat(stack, folder):
    (folder / SETTINGS).write_text('{"hooks": {}, "env": {"KEY": "not-for-the-hub"}}')
    return stack.api.CreateSession(harness=NAME, folder=str(folder)).session.id


def told(folder):
    path = folder / "trusted.txt"
    return path.exists() and path.read_text().strip()
