"""A request to read or write a path, or to connect to a socket."""

import asyncio
import os
import re
import stat
from pathlib import Path

from truss_agent.features.sessions.asking.request import Request, verbatim
from truss_agent.features.tools.sandbox import RequestAccess
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.files.project import naming_failures
from truss_agent.machine.files.unlinked import open_unlinked, unlinked_folder
from truss_agent.machine.sandbox.policy import Access, Policy
from truss_agent.machine.text import valid_text
from truss_api.enums import value_of
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import checked_opening
from truss_api.v1.sandbox_pb2 import Opening, OpeningKind

_TMP = Path(os.path.realpath("/tmp"))
_KERNELS = (Path("/proc"), Path("/sys"), Path("/dev"))
_HOME_VARIABLE = re.compile(r"^\$(HOME|\{HOME\})(?=/|$)")
_RESTART = "The agent is started again to get it, which ends any commands that it runs in the background."


def request_path(asked: RequestAccess, folder: Path, policy: Policy, truss_home: Path) -> Request:
    """Raises TrussError for one that cannot be had, or need not be asked for. It blocks."""
    if not asked.path.isprintable():
        raise _refusal("A path cannot hold a line break or a control character.")
    named = folder / os.path.expanduser(_HOME_VARIABLE.sub("~", asked.path))  # noqa: PTH111 (Path may raise)
    path = Path(os.path.realpath(named))
    shown = _shown(path)
    if _has(policy, asked.access, path):
        raise _refusal(f"Your sandbox already lets you {_action(asked, shown)}. If that fails, the cause is another.")
    _require_openable(asked, path, policy, truss_home)
    missing = _require_fitting_kind(asked, path)

    details = list(_risks(asked, path, policy))
    if path != Path(os.path.normpath(named)):
        details += ["It asked for a link that leads there:", verbatim([asked.path])]
    if missing:
        details.append(f"It does not exist, so an empty {asked.create} is made.")

    async def fulfil() -> str:
        with naming_failures("open", shown):
            if missing:
                await asyncio.to_thread(_make, path, is_folder=asked.create == "folder")
        if os.path.realpath(path) != str(path):
            raise _refusal(f"{shown} has become a link since you asked, so it stays closed. Ask again.")
        return f"The user lets you {_action(asked, shown)}."

    opening = Opening(kind=value_of(OpeningKind, asked.access), target=shown)
    return Request(opening, _action(asked, shown), [*details, _RESTART], fulfil, needs_restart=True)


def _has(policy: Policy, access: str, path: Path) -> bool:
    if access == "socket":
        return not policy.sockets.isdisjoint((path, *path.parents))
    if access == "write":
        return policy.access(path) is Access.WRITE
    # The machine's own /tmp may be out of sight, though nothing hides it.
    unseen = _TMP in path.parents and (policy.readable | policy.writable).isdisjoint((path, *path.parents))
    return policy.access(path) is not Access.HIDDEN and not unseen


def _require_openable(asked: RequestAccess, path: Path, policy: Policy, truss_home: Path) -> None:
    shown = _shown(path)
    # What is stored, and so opened, must be the very path that was judged here.
    if checked_opening(value_of(OpeningKind, asked.access), valid_text(shown)).target != shown:
        raise _refusal(f"{asked.path!r} leads to a name that cannot be shown to the user as it is.")
    if path.is_relative_to(truss_home):
        raise _refusal(f"{shown} is in Truss's own home, which no agent can be given.")
    if path == _TMP:
        raise _refusal("You have a temporary folder of your own, $TMPDIR. Of the machine's, ask for one entry.")
    if path == path.parent or any(map(path.is_relative_to, _KERNELS)):
        raise _refusal(f"{shown} cannot be opened in a sandbox. Tell the user, who can turn the sandbox off.")
    if asked.access == "write" and (policy | Policy(writable=frozenset([path]))).access(path) is not Access.WRITE:
        raise _refusal(f"{shown} stays read-only, since it can run commands outside. Ask the user to change it.")


def _require_fitting_kind(asked: RequestAccess, path: Path) -> bool:
    """Returns whether it has to be made."""
    shown = _shown(path)
    with naming_failures("find", shown):
        try:
            mode = path.lstat().st_mode
        except FileNotFoundError:
            if asked.access != "write":
                raise
            if not asked.create:
                raise _refusal(f'{shown} does not exist. Ask again with create="folder" or "file".') from None
            return True
    if stat.S_ISSOCK(mode) != (asked.access == "socket"):
        raise _refusal(f'{shown} is {"" if stat.S_ISSOCK(mode) else "not "}a socket. access="socket" is for those.')
    if stat.S_IFMT(mode) not in (stat.S_IFSOCK, stat.S_IFDIR, stat.S_IFREG):
        raise _refusal(f"{shown} is not a file, a folder or a socket.")
    return False


def _risks(asked: RequestAccess, path: Path, policy: Policy) -> list[str]:
    risks = []
    if policy.access(path) is Access.HIDDEN:
        risks.append("**This is hidden from agents, since it may hold your logins.**")
    if asked.access == "socket":
        risks.append("Whatever listens there acts outside the sandbox.")
    elif asked.access == "write" and Path.home().resolve().is_relative_to(path):
        risks.append("**That takes in your shell's start-up files, which run outside the sandbox.**")
    elif asked.access == "write" and checkout_of(path):
        risks.append("**That is in a git checkout, where its changes pass no check or review.**")
    return risks


def _make(path: Path, *, is_folder: bool) -> None:
    with unlinked_folder(path if is_folder else path.parent, make=True):
        if not is_folder:
            os.close(open_unlinked(path, os.O_CREAT | os.O_WRONLY))


def _action(asked: RequestAccess, shown: str) -> str:
    return f"{'connect to' if asked.access == 'socket' else asked.access} {shown}"


def _shown(path: Path) -> str:
    home = Path.home().resolve()
    return f"~/{'/'.join(path.relative_to(home).parts)}" if path.is_relative_to(home) else str(path)


def _refusal(message: str) -> TrussError:
    return TrussError(Reason.INVALID, message)
