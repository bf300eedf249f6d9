"""The sandbox of one process of a harness."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.sessions.prompts import Prompts
from truss_agent.features.worktrees.confining import working_in
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.environment import expand
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.stored import user_path
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.sandbox.policy import Policy, resolved
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_api.manifest import SandboxEntry
from truss_link.node_pb2 import SessionSpec


@dataclass(frozen=True)
class ChatSandboxes:
    sandboxes: Sandboxes
    worktrees: Worktrees
    prompts: Prompts

    async def open(self, harness: Located, spec: SessionSpec, session_id: str) -> Sandbox:
        """Raises TrussError."""
        needs = working_in(self.worktrees, enterable_folder(spec.folder).resolve()) | _of_harness(harness)
        needs |= Policy(readable=resolved([self.prompts.folder_of(session_id)]))
        return await self.sandboxes.open(spec.sandbox, needs, session_id, harness.env)


def _of_harness(harness: Located) -> Policy:
    entry = harness.declaration.entry.sandbox or SandboxEntry()

    def place(pattern: str) -> Path:
        return user_path(harness.env, expand(pattern, harness.env, harness.row.name))

    for folder in (place(pattern) for pattern in entry.state if pattern.endswith(os.sep)):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    named = harness.declaration.definition.env if harness.declaration.definition else ()
    return Policy(
        writable=resolved(map(place, entry.state)),
        frozen=resolved(map(place, entry.frozen)),
        kept_variables=frozenset(named),
    )
