"""Whether a harness may load a project's own settings, which can run commands and redirect its key."""

import asyncio
import contextlib
import json
import os
import re
from itertools import takewhile
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, Reporter
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.stored import user_path
from truss_agent.machine.files.folders import counterpart_of
from truss_agent.machine.files.unlinked import read_unlinked
from truss_api import limits
from truss_api.manifest import TrustEntry
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_api.v1.project_pb2 import TRUST_TRUSTED
from truss_link.node_pb2 import SessionSpec

_UPWARD = "^"
_SHOWN_KEYS = 8
_CURE = "To load them, trust the project: in its menu, or with `trussctl project trust`."
_FOREIGN = "This worktree holds somebody else's pull request"


class ProjectTrust:
    """For one process of a harness."""

    def __init__(self, harness: Located, reporter: Reporter) -> None:
        self._harness = harness
        self._reporter = reporter
        self._entry = harness.declaration.entry.trust
        # The answer that the process runs with. None if there was no need for one.
        self._in_force: bool | None = None

    async def settle(self, spec: SessionSpec) -> Located:
        """The harness as it is to be started. It waits for a person if nobody has said, and raises HarnessError."""
        if not (entry := self._entry):
            return self._harness
        files = await asyncio.to_thread(_files, self._harness, entry, spec)
        self._in_force = await asyncio.to_thread(_known_answer, self._harness, entry, spec)
        if spec.copy.takes_findings and entry.gates_tools:
            if files:
                raise HarnessError(f"{self._harness.row.title} can file no finding without loading {', '.join(files)}.")
            return self._harness.with_additions(entry.trusted)
        if files and self._in_force is None:
            self._in_force = await self._ask(entry, Path(spec.folder), files)
        if self._in_force:
            return self._harness.with_additions(entry.trusted)
        if files:
            self._do_without(entry, ", ".join(files), foreign=spec.foreign)
        if entry.untrusted and self._in_force is False:
            return self._harness.with_additions(entry.untrusted)
        return self._harness

    async def is_outdated(self, spec: SessionSpec) -> bool:
        """The answer has changed since the process started, or settings have appeared that nobody was asked about."""
        if not self._entry:
            return False
        if spec.trust:
            return self._in_force != (spec.trust == TRUST_TRUSTED)
        return self._in_force is None and bool(await asyncio.to_thread(_files, self._harness, self._entry, spec))

    def _do_without(self, entry: TrustEntry, names: str, *, foreign: bool) -> None:
        title = self._harness.row.title
        if not entry.untrusted and foreign:
            raise HarnessError(f"{_FOREIGN}, and {title} cannot ignore its {names}.\nChoose another harness.")
        if not entry.untrusted:
            raise HarnessError(f"{title} cannot ignore {names}, and this project is not trusted.\n{_CURE}")
        why = f"The project is not trusted, so it ignores {names}. {_CURE}"
        if foreign:
            why = f"{_FOREIGN}, so it ignores {names}."
        self._reporter.notice(NOTICE_LEVEL_WARNING, f"{title} runs without this project's own settings", why)

    async def _ask(self, entry: TrustEntry, folder: Path, files: list[str]) -> bool:
        listing = await asyncio.to_thread(_listing, folder, files)
        approval = Approval(kind=approval_pb2.APPROVAL_KIND_TRUST, title="Trust this project's own settings?")
        approval.description.text = (
            f"{self._harness.row.title} would load:\n\n{listing}\n\n"
            "They can run commands as you without asking, and send your key elsewhere.\n"
            "Your answer holds for every chat and card of this project."
        )
        refusal = "Go on without them" if entry.untrusted else "Do not start"
        approval.options.add(id="trust", label="Trust this project", kind=approval_pb2.OPTION_KIND_ALLOW_ONCE)
        approval.options.add(id="distrust", label=refusal, kind=approval_pb2.OPTION_KIND_DENY_ONCE)
        if (answer := await self._reporter.ask(approval)) is None:
            raise HarnessError("Nobody said whether this project is trusted.")
        return answer.allowed


def _known_answer(harness: Located, entry: TrustEntry, spec: SessionSpec) -> bool | None:
    """The project's, or else the one that the harness keeps."""
    if spec.trust:
        return spec.trust == TRUST_TRUSTED
    if not entry.function:
        return None
    folder = Path(spec.folder).resolve()
    # The harness has never heard of a worktree, which counts as its project's checkout.
    in_checkout = folder.is_relative_to(spec.project_root or folder)
    known_as = folder if in_checkout else counterpart_of(folder, Path(spec.project_root))
    try:
        return harness.load_own_trust(entry.function)(harness.command, harness.env, known_as)
    except (OSError, ValueError, TypeError, AttributeError):  # a file that cannot be read gives no answer
        return None


def _files(harness: Located, entry: TrustEntry, spec: SessionSpec) -> list[str]:
    """The project's settings, relative to the session's folder. What is in the home folder is the person's own."""
    folder = Path(spec.folder).resolve()
    homes = {Path.home().resolve(), user_path(harness.env, "~").resolve()}
    places = takewhile(lambda place: place not in homes, (folder, *folder.parents))
    return [
        os.path.relpath(path, folder)
        for place in places
        for name in entry.files
        if (place == folder or name.startswith(_UPWARD)) and os.path.lexists(path := place / name.lstrip(_UPWARD))
    ]


def _listing(folder: Path, files: list[str]) -> str:
    """With the topics of a JSON file, such as `hooks`. Its values may be secret, so they stay on this host."""
    lines = []
    for name in files:
        topics: list[str] = []
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            settings = json.loads(read_unlinked(Path(os.path.normpath(folder.resolve() / name)), limits.MIB))
            topics = [key for key in dict(settings) if re.fullmatch(r"[A-Za-z]{1,30}", key)]
        if len(topics) > _SHOWN_KEYS:
            topics = [*topics[:_SHOWN_KEYS], "…"]
        lines.append(f"- `{name}` ({', '.join(topics)})" if topics else f"- `{name}`")
    return "\n".join(lines)
