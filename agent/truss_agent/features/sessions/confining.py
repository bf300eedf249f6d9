"""The sandbox of one process of a harness."""

from dataclasses import dataclass

from truss_agent.features.sessions.prompts import Prompts
from truss_agent.features.worktrees.confining import working_in
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.sandbox.policy import Policy, resolved
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_link.node_pb2 import SessionSpec


@dataclass(frozen=True)
class ChatSandboxes:
    sandboxes: Sandboxes
    worktrees: Worktrees
    prompts: Prompts

    async def open(self, harness: Located, spec: SessionSpec, session_id: str) -> Sandbox:
        """A Lodging adds what the harness itself needs. Raises TrussError."""
        needs = working_in(self.worktrees, enterable_folder(spec.folder).resolve())
        needs |= Policy(readable=resolved([self.prompts.folder_of(session_id)]))
        return await self.sandboxes.open(spec.sandbox, needs, session_id, harness.own_env)
