"""Arguments and options that several commands take."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

import typer

from truss_api.enums import value_of
from truss_api.errors import Reason, TrussError
from truss_api.v1.sandbox_pb2 import SandboxLevel
from truss_api.v1.session_pb2 import ApprovalMode
from truss_api.v1.task_worktree_pb2 import GetRepositoryResponse
from truss_clients.lines import SECONDS_IN
from truss_clients.merging import MergeChoices, Method

SessionId = Annotated[str, typer.Argument(metavar="SESSION", help="Its id, or a unique prefix of it.")]
HostName = Annotated[str, typer.Option("--host", metavar="HOST", help="A host's name or id.")]
Harness = Annotated[str, typer.Option("--harness", "-H", metavar="NAME", help="One from `trussctl harness list`.")]
UsualHarness = Annotated[
    str,
    typer.Option("--harness", "-H", metavar="NAME", help="One from `trussctl harness list`. Default: truss.toml's."),
]
Folder = Annotated[str, typer.Option("--folder", "-C", metavar="DIR", help="A folder on that host.")]
InPool = Annotated[str, typer.Option("--pool", metavar="POOL", help="On a runner of this pool, in place of a host.")]
Fallback = Annotated[str, typer.Option(metavar="NAME[:MODEL]", help="The harness that goes on after a rate limit.")]
HubAddress = Annotated[
    str, typer.Option("--address", metavar="NAME", help="The hub's name or IP address as seen from there.")
]
ModelName = Annotated[str, typer.Option("--model", "-m", metavar="MODEL", help="One from `trussctl harness models`.")]
PromptText = Annotated[str, typer.Argument(metavar="PROMPT", help="What to say; `-` reads it from stdin.")]
Approve = Annotated[
    Literal["ask", "all", "none"] | None,
    typer.Option("--approve", help="Ask about each permission, allow all, or allow none."),
]
LevelWord = Literal["off", "files", "network"]
Sandbox = Annotated[
    LevelWord | None,
    typer.Option("--sandbox", case_sensitive=False, help="What its agent can touch. Default: the project's, or files."),
]
InProject = Annotated[str, typer.Option("--project", metavar="PROJECT", help="Only in this project, by name or id.")]
InSession = Annotated[str, typer.Option("--session", "--chat", metavar="SESSION", help="Only in this chat.")]
ForTask = Annotated[str, typer.Option("--task", "--card", metavar="TASK", help="Only for this card.")]
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="A card's id, or a unique prefix of it.")]
WorkId = Annotated[str, typer.Argument(metavar="WORK", help="The id of a worktree, of a chat in it, or of its card.")]
OwnWorktree = Annotated[bool, typer.Option("--worktree", "-w", help="Give the chat a worktree of its own.")]
Branch = Annotated[str, typer.Option(metavar="NAME", help="The worktree's branch. Default: named from the title.")]
StackOn = Annotated[
    str, typer.Option("--on", metavar="WORK", help="Start on its branch without waiting for its merge, and follow it.")
]
Target = Annotated[
    str, typer.Option(metavar="BRANCH", help="What it is merged into. Default: the branch that is checked out.")
]
Timeout = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Fail after this long.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until Ctrl-C.")]
DraftPull = Annotated[
    bool, typer.Option("--draft-pr", help="Once its checks pass, push it and open a draft pull request.")
]
Rebase = Annotated[bool, typer.Option("--rebase", help="Make its commits again on the target.")]
OnHarness = Annotated[str, typer.Option("--harness", "-H", metavar="NAME", help="Only on this harness.")]


def approval_mode(approve: str | None) -> ApprovalMode.ValueType:
    return ApprovalMode.Value(f"APPROVAL_MODE_{(approve or 'unspecified').upper()}")


def sandbox_level(sandbox: str | None) -> SandboxLevel.ValueType:
    return SandboxLevel.ValueType(value_of(SandboxLevel, sandbox))


@dataclass(frozen=True)
class MergeOptions:
    no_checks: Annotated[bool, typer.Option("--no-checks", help="Accept that it has none. It skips none.")] = False
    revive: Annotated[bool, typer.Option("--revive", help="Accept that it brings back dropped commits.")] = False
    squash: Annotated[bool, typer.Option("--squash", help="Land it as one commit. Default: as truss.toml says.")] = (
        False
    )
    rebase: Rebase = False
    message: Annotated[
        str, typer.Option("--message", "-m", metavar="TEXT", help="Of the merge or squashed commit. Default: a draft.")
    ] = ""
    when_green: Annotated[
        bool, typer.Option("--when-green", help="Wait for its pull request's jobs and reviews, rather than refuse.")
    ] = False
    detach: Annotated[bool, typer.Option("--detach", help="With --when-green: return, and let it wait.")] = False

    def choices(self) -> MergeChoices:
        if self.squash and self.rebase:
            raise typer.BadParameter("give --squash or --rebase, not both.")
        method: Method | None = "squash" if self.squash else "rebase" if self.rebase else None
        if self.detach and not self.when_green:
            raise typer.BadParameter("give --detach with --when-green.")
        return MergeChoices(
            no_checks=self.no_checks,
            revive=self.revive,
            method=method,
            message=self.message,
            when_green=self.when_green,
        )


def usual_harness(repository: GetRepositoryResponse | None) -> str:
    """For a command that was given no --harness."""
    if repository and repository.harness:
        return repository.harness
    if repository and repository.misconfigured:
        raise TrussError(Reason.INVALID, repository.problem)
    raise typer.BadParameter("name one from `trussctl harness list`, or set `harness` in truss.toml.", param_hint="-H")


def parse_place(place: str) -> tuple[str, int]:
    """PATH:LINE, or a path alone, whose line is 0."""
    path, _, line = place.rpartition(":")
    return (path, int(line)) if path and line.isdecimal() and len(line) < 10 else (place, 0)


def parse_pairs(pairs: Iterable[str] | None, form: str) -> list[tuple[str, str]]:
    """Splits each at its first `=`. The error does not repeat the text, which may be a key."""
    split = [pair.partition("=") for pair in pairs or ()]
    if not all(name and equals for name, equals, _ in split):
        raise typer.BadParameter(f"write each as {form}.")
    return [(name, value) for name, _, value in split]


def parse_duration(text: str, option: str) -> timedelta:
    part = r"([0-9]{1,4})([wdhms])"
    if not re.fullmatch(f"({part}){{1,5}}", text.lower()):
        raise typer.BadParameter(f"{text!r} is not a time such as 30m, 2h, 1h30m or 7d.", param_hint=option)
    return timedelta(seconds=sum(int(count) * SECONDS_IN[unit] for count, unit in re.findall(part, text.lower())))
