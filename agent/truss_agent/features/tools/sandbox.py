"""The tools that ask for what the sandbox withholds. The chat's own node answers them, by asking the person."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from truss_agent.features.tools.tool import Tool

_Reason = Annotated[str, Meta(pattern=r"\S", max_length=1000, description="One sentence for the user: why you need it")]
_Kind = Literal["file", "folder"]
_Name = Annotated[str, Meta(max_length=255)]


class RequestAccess(Tool, kw_only=True):
    """Ask the user to open your sandbox for one file, folder or Unix socket. Ask for no more than the task needs."""

    path: Annotated[str, Meta(min_length=1, max_length=4096)]
    access: Literal["read", "write", "socket"]
    reason: _Reason
    create: Annotated[_Kind, Meta(description="To write a path that does not exist yet")] | UnsetType = UNSET


class PushBranch(Tool, kw_only=True):
    """Ask the user to let Truss push a branch, since you have no login for `git push`. Commit first."""

    reason: _Reason
    branch: Annotated[_Name, Meta(description="Leave out for the one you are on")] = ""
    remote: Annotated[_Name, Meta(description="Leave out for its usual one")] = ""
    force: Annotated[bool, Meta(description="Drop commits that only the remote's branch has")] = False


SandboxTool = RequestAccess | PushBranch
