"""What the person has set in a harness's own configuration. Each of these blocks."""

import asyncio
import itertools
import json
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, Json
from truss_agent.harnesses.stored import user_path
from truss_agent.machine.processes.child import Child, Finished
from truss_agent.machine.processes.tree import Owner
from truss_api.credentials import new_secret

_ASKING_SECONDS = 90
# For the HTTP server that opencode opens on loopback, even to speak ACP.
OPENCODE_PASSWORD = "OPENCODE_SERVER_PASSWORD"


def opencode_password() -> dict[str, str]:
    """Without one, any process on the host could work through its server and answer its requests."""
    return {OPENCODE_PASSWORD: new_secret()}


def codex_file(env: Mapping[str, str]) -> Path:
    return user_path(env, env.get("CODEX_HOME") or "~/.codex") / "config.toml"


def of_codex(env: Mapping[str, str]) -> tuple[Json, Json]:
    """Those in its file, and those in CODEX_CONFIG, which win."""
    path = codex_file(env)
    stored = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    return stored, json.loads(env.get("CODEX_CONFIG") or "{}")


def of_opencode(command: Sequence[str], env: Mapping[str, str], folder: Path, owner: Owner) -> Json:
    """From all of its files and variables together."""
    program = itertools.takewhile(lambda word: word != "acp", command)
    resolved: Json = json.loads(ask([*program, "debug", "config"], env, folder, owner))
    return resolved


def ask(command: Sequence[str], env: Mapping[str, str], folder: Path, owner: Owner) -> str:
    """The harness knows its own settings best. It answers into a file, since one that exits may cut a pipe short."""

    async def run() -> Finished:
        return await Child(owner).run(command, env, folder, seconds=_ASKING_SECONDS, stdout=answer)

    with tempfile.TemporaryFile("w+", encoding="utf-8") as answer:
        done = asyncio.run(run())
        if done.status:
            raise HarnessError(f"It did not say how it is set up: {done.stderr[-500:]}")
        answer.seek(0)
        return answer.read()
