"""Branches and commits."""

from collections import defaultdict

from truss_agent.machine.files.names import from_wire, to_wire
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import clip
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.git_pb2 import Branch, Commit, GetLastCommitResponse

_LOG = ("log", "-z", "--date-order", "--no-show-signature", "--no-notes", "--encoding=UTF-8")
_COMMIT_FIELDS = ("%H", "%P", "%aN", "%ct", "%s", "%b")
_BODY_BYTES = 4 * limits.KIB
_LINE_CHARACTERS = 1000


async def read_commits(git: Git, *, all_branches: bool = False, skip: int = 0, count: int = 1) -> list[Commit]:
    """Starts from named kinds of ref, never from all, so that private ones and the stash stay out."""
    head = await git.resolve("HEAD")
    starts = [*([head] if head else []), *(["--branches", "--remotes", "--tags"] if all_branches else [])]
    if not starts:
        return []
    options = (f"--format={'%x00'.join(_COMMIT_FIELDS)}", f"--skip={skip}", f"--max-count={count}")
    fields = (await git.run(*_LOG, *options, *starts, "--")).decode(errors="replace").split("\0")[:-1]
    names = defaultdict(list, {head: ["HEAD"]})
    for name, target, tagged in await _refs(git, ("objectname", "*objectname"), "heads", "remotes", "tags"):
        names[tagged or target].append(to_wire(name))
    commits = []
    for commit_id, parents, author, time, subject, body in zip(*[iter(fields)] * len(_COMMIT_FIELDS), strict=True):
        commit = Commit(id=commit_id, parents=parents.split(), refs=names[commit_id])
        commit.subject, commit.author = clip(subject, _LINE_CHARACTERS), clip(author, _LINE_CHARACTERS)
        commit.body = limits.utf8_head(body.strip().encode(), _BODY_BYTES)
        commit.time.seconds = int(time or 0)
        commits.append(commit)
    return commits


async def read_last_commit(git: Git) -> GetLastCommitResponse:
    if not (head := await git.resolve("HEAD")):
        raise TrussError(Reason.NOT_FOUND, "There is no commit yet.")
    message = await git.run(*_LOG, "--format=%B", "--max-count=1", head, "--")
    holders = await git.text("for-each-ref", f"--contains={head}", "--format=%(refname:lstrip=2)", "refs/remotes")
    pushed_to = next((name for name in holders.split() if not name.endswith("/HEAD")), "")
    text = message.decode(errors="replace").rstrip("\0\n")
    return GetLastCommitResponse(id=head, message=text, pushed_to=to_wire(pushed_to))


async def read_branches(git: Git) -> list[Branch]:
    branches = []
    for kind in ("heads", "remotes"):
        for name, mark, time in await _refs(git, ("HEAD", "committerdate:unix"), kind):
            branches.append(Branch(name=to_wire(name), current=mark == "*", remote=kind == "remotes"))
            branches[-1].time.seconds = int(time or 0)
    return branches


async def switch_branch(git: Git, shown: str, create: bool) -> None:
    try:
        name = from_wire(shown)
        valid = to_wire(name) == shown and await git.text("check-ref-format", "--branch", name) == name
    except TrussError as error:
        if error.__cause__:  # git did not run
            raise
        valid = False
    if not valid:
        raise TrussError(Reason.INVALID, f"{shown!r} is not a valid name for a branch.")
    followers = {upstream: local for local, upstream in await _refs(git, ("upstream",), "heads")}
    if create:
        target = ["--no-track", "--create", name]
    elif await git.resolve(f"refs/heads/{name}"):
        target = ["--no-guess", name]
    elif await git.resolve(remote := f"refs/remotes/{name}"):
        target = ["--no-guess", followers[remote]] if remote in followers else ["--track", remote]
    else:
        raise TrussError(Reason.NOT_FOUND, f"There is no branch {shown}.")
    # By default git overwrites ignored files without a word.
    await git.patient().run("switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules", *target)


async def _refs(git: Git, fields: tuple[str, ...], *kinds: str) -> list[list[str]]:
    """The short name and these fields of each, the most recent first, without aliases such as origin/HEAD."""
    form = "%00".join(f"%({field})" for field in ("symref", "refname:lstrip=2", *fields))
    text = await git.text("for-each-ref", "--sort=-committerdate", f"--format={form}", *(f"refs/{k}" for k in kinds))
    return [line.split("\0")[1:] for line in text.split("\n") if line.startswith("\0")]
