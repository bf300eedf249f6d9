"""The other side of a forge, which a test plays: its people, its repositories and its CI."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from tests.support.checkout import Checkout
from truss_api.v1.forge_pb2 import Forge, ForgeKind

# Truss is signed in as ME. ME and TEAMMATE may write to a repository, but not override its rules. STRANGER may read.
ME, TEAMMATE, STRANGER = "dev", "teammate", "stranger"
TOKEN_VARIABLE = "FORGE_KEY"


@dataclass(frozen=True)
class Pull:
    """A pull request, as the forge itself has it."""

    number: int
    # "open", "merged" or "closed".
    state: str
    # With no mark of a draft.
    title: str
    body: str
    draft: bool
    head_branch: str
    head_commit: str
    base_branch: str


class World(ABC):
    """One forge on loopback, which runs inside `with`. Tests share it, and each makes a repository of its own."""

    # As `trussctl forge add --kind` takes it.
    kind: str
    # With no slash at the end.
    url: str
    # How many requests its API has had from Truss, and not from the test. Git's do not count.
    requests: int

    def __init__(self, folder: Path):
        self.folder = folder
        self._serial = itertools.count(1)

    @abstractmethod
    def __enter__(self): ...

    @abstractmethod
    def __exit__(self, *_): ...

    @abstractmethod
    def token(self, user=ME):
        """For the API, and as git's password with any user name."""

    @abstractmethod
    def expire_token(self):
        """ME's present token is refused from now on, and `token` gives a new one."""

    @abstractmethod
    def down(self):
        """Truss cannot reach it, by git either, until `up`. The test still can."""

    @abstractmethod
    def up(self): ...

    @abstractmethod
    def _create_repository(self, name) -> "Repository":
        """Empty, public, owned by a group, and with `main` as its default branch."""

    def create_repository(self, files=None) -> "Repository":
        """With one commit on `main`."""
        repository = self._create_repository(f"project{next(self._serial)}")
        clone = self.scratch().init(files or {"README.md": "one\ntwo\nthree\n"})
        clone.git("push", "--quiet", repository.login_url(TEAMMATE), "main")
        repository.await_branch("main", clone.git("rev-parse", "HEAD"))
        return repository

    @property
    def forge(self):
        kind = ForgeKind.Value(f"FORGE_KIND_{self.kind.upper()}")
        return Forge(url=self.url, kind=kind, name="127.0.0.1", token_env=TOKEN_VARIABLE)

    def scratch(self):
        return Checkout(self.folder / f"scratch{next(self._serial)}")


class Repository(ABC):
    """Each method returns once the forge shows what it did."""

    def __init__(self, world: World, path: str):
        self.world = world
        # Such as "team/project1".
        self.path = path
        # For git.
        self.url = f"{world.url}/{path}.git"

    def login_url(self, user=ME):
        """How the test itself reaches it by git."""
        return self.url.replace("://", f"://{user}:{self.world.token(user)}@")

    def tip(self, branch="main"):
        """Empty if there is no such branch."""
        return Checkout(self.world.folder).git("ls-remote", self.login_url(), f"refs/heads/{branch}").split("\t")[0]

    def push(self, branch, files, *, by=TEAMMATE, message="From elsewhere"):
        """Adds a commit to a branch, which is made from `main` if need be. Returns the commit."""
        clone = self.world.scratch().init()
        clone.git("pull", "--quiet", self.login_url(by), branch if self.tip(branch) else "main")
        commit = clone.commit(files, message)
        clone.git("push", "--quiet", self.login_url(by), f"HEAD:refs/heads/{branch}")
        self.await_branch(branch, commit)
        return commit

    def clone_to(self, folder) -> Checkout:
        """A checkout whose `origin` is this, with no login in its settings. The folder is empty, or not there yet."""
        checkout = Checkout(folder)
        checkout.git("clone", "--quiet", self.login_url(), ".")
        checkout.git("remote", "set-url", "origin", self.url)
        return checkout

    def await_branch(self, branch, commit):  # noqa: B027
        """For a forge that takes in a push later: waits until the branch and its pull requests are at that commit."""

    @abstractmethod
    def fork(self, *, by=ME) -> "Repository": ...

    @abstractmethod
    def protect(self, branch="main", *, approvals=0, jobs=(), up_to_date=False):
        """Nobody may push to it, and a merge needs so many approvals, those jobs, and all of the branch."""

    @abstractmethod
    def allow_methods(self, *methods):
        """Of "merge", "squash" and "rebase"."""

    @abstractmethod
    def open_issue(self, title, body="", *, by=TEAMMATE, labels=()) -> int: ...

    @abstractmethod
    def comment_on_issue(self, number, text, *, by=TEAMMATE): ...

    @abstractmethod
    def open_pull(self, branch, title="By hand", body="", *, by=TEAMMATE, fork=None, base="main") -> int:
        """`fork` is the Repository that has the branch, if this one does not."""

    @abstractmethod
    def pulls(self) -> list[Pull]:
        """Open or not, the oldest first."""

    @abstractmethod
    def report_job(self, commit, name, state, *, log="", description=""):
        """`state` is "running", "passed" or "failed". A later report of that name takes this one's place."""

    @abstractmethod
    def review(self, number, verdict="comment", text="", *, by=TEAMMATE, lines=()):
        """`verdict` may also be "approve" or "request_changes". Each of `lines` is (path, line, text)."""

    @abstractmethod
    def comment(self, number, text, *, by=TEAMMATE):
        """On the whole of a pull request."""

    @abstractmethod
    def remarks(self, number) -> list[tuple[str, str]]:
        """The author and text of all that people have written on a pull request, apart from its description."""

    @abstractmethod
    def merge(self, number, method="merge", *, by=TEAMMATE) -> str:
        """Returns the target's new tip."""

    @abstractmethod
    def set_auto_merge(self, number, on=True):
        """As a teammate does, while something holds the merge back."""

    @abstractmethod
    def close(self, number, *, by=TEAMMATE): ...
