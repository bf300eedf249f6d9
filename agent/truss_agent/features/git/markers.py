"""Keeps conflict markers from being staged or committed unnoticed."""

from collections.abc import Sequence

from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.runner import Git, literal
from truss_api.errors import Reason, TrussError

# Not the line of equals signs, which also underlines headings.
_MARKER = "^(<{7,}|>{7,}) [^<>]"
_NAMED_FILES = 5


async def refuse_in_conflicted(git: Git, paths: Sequence[str]) -> None:
    """Staging a conflicted file tells git that it is settled."""
    records = await git.files("--unmerged", "--", *literal(paths))
    await _refuse(git, sorted({record.partition("\t")[2] for record in records}))


async def refuse_in_staged(git: Git) -> None:
    """A file that had markers all along, such as a manual of git, passes unless those lines changed."""
    options = ("--cached", "-z", "--name-only", "-M", "--diff-filter=du", "--no-textconv", f"-G{_MARKER}")
    await _refuse(git, await git.records("diff-index", *options, await git.commit_or_nothing(), "--"), "--cached")


async def _refuse(git: Git, suspects: Sequence[str], *where: str) -> None:
    if not suspects:
        return
    search = ("grep", *where, "-z", "-I", "-l", "-E", "--no-color", "--no-recurse-submodules", "-e", _MARKER)
    if found := sorted(set(await git.records(*search, "--", *literal(suspects), ok=(0, 1)))):
        more = f" and {len(found) - _NAMED_FILES} more" * (len(found) > _NAMED_FILES)
        names = ", ".join(map(to_wire, found[:_NAMED_FILES])) + more
        raise TrussError(Reason.CONFLICT_MARKERS, f"There are conflict markers in {names}. Settle those lines first.")
