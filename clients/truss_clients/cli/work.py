"""What the commands about worktrees have in common."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.pull_pb2 import PullRequest
from truss_api.v1.work_pb2 import Work
from truss_clients.card_lines import caveat_lines
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.opinion_lines import opinion_line
from truss_clients.pull_lines import pull_line
from truss_clients.queries import get_work
from truss_clients.work_lines import next_command, standing
from truss_clients.worktrees import MERGING, UNDER_WAY, Worktree


@asynccontextmanager
async def following(client: Client, work_id: str) -> AsyncIterator[Worktree]:
    """Its waits say on stderr how it goes, and Ctrl-C says what goes on without this command."""
    worktree = Worktree(client, await get_work(client, work_id), lambda news: screen.note(news, "dim"))
    try:
        yield worktree
    except asyncio.CancelledError:
        screen.note(_left_behind(worktree.work), "warning")
        raise


def tell_standing(work: Work) -> None:
    screen.note(f"{standing(work)} {next_command(work)}".strip())


def tell_waiting(work_id: str, pull: PullRequest) -> None:
    """Of a merge that is left to wait on the forge."""
    how = f"`trussctl worktree wait {work_id[:8]} --for merged` waits for that."
    screen.note(literal_line(f"It is merged once it can be. {pull_line(pull)}. {how}"))


def tell_caveats(work: Work) -> None:
    """Says on stderr what its checked commit lacks."""
    for line in caveat_lines(work.verification):
        screen.note(line)
    if work.HasField("opinion"):
        screen.note(literal_line(f"{opinion_line(work)} See `trussctl worktree findings {work.id[:8]}`."))
    if any(each.includable for each in work.verification.left_out):
        screen.note(f"Take one in with `trussctl worktree check {work.id[:8]} --include PATH`.", "dim")


def _left_behind(work: Work) -> str:
    stop = f"`trussctl worktree stop {work.id[:8]}`"
    if work.state == pb.WORK_STATE_CHECKING:
        return f"Its checks go on, and nothing is merged. {stop} calls them off."
    if work.merge.when_green and work.state == pb.WORK_STATE_READY:
        return f"It still merges when green. {stop} calls that off."
    if work.state in MERGING:
        return f"The merge goes on. {stop} calls it off, unless it has begun to land."
    goes_on = "It goes on. " if work.state in UNDER_WAY or work.tidying else ""
    return f"{goes_on}`trussctl worktree show {work.id[:8]}` says how it stands."
