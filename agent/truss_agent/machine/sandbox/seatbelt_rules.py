"""A policy as the Seatbelt rules that are added to nono's profile.

That profile denies all, then allows processes, signals among them, system services but for the keychain's, and reading.
These rules follow, and its unfiltered denial of the network comes last. Seatbelt decides like this: a rule for one
operation beats a rule for its family, a rule with a filter beats one without, and of the rest the last wins.
"""

import errno
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.sandbox.mechanism import Enclosure
from truss_agent.machine.sandbox.policy import Access, Policy
from truss_agent.machine.sandbox.shared_loopback import SharedLoopback

# `open`, Apple events, launchd's jobs and changes to preferences are operations of their own, which nothing allows.
_REFUSED_SERVICES = (
    *("com.apple.coreservices.appleevents", "com.apple.siri.VoiceShortcuts.xpc", "com.apple.pasteboard.1"),
    *("com.apple.nsurlsessiond", "com.apple.ctkd.token-client"),
)
# Those that nono denies.
_KEYCHAIN_SERVICES = (
    *("com.apple.SecurityServer", "com.apple.securityd", "com.apple.security.keychaind", "com.apple.secd"),
    "com.apple.security.agent",
)
_DEVICES = ("null", "zero", "random", "urandom", "tty", "ptmx", "dtracehelper")
_TERMINALS = '(regex #"^/dev/ttys[0-9]+")'
_ORDINARY_WORK = (
    # A path is resolved part by part, and a worktree is inside Truss's hidden home.
    '(allow file-read-metadata (subpath "/"))',
    *(f'(allow file-write* (literal "/dev/{name}"))' for name in _DEVICES),
    '(allow file-write* (subpath "/dev/fd"))',
    # The kernel gives this extension for the terminals that a process opened itself.
    f"(deny file-read* file-write* {_TERMINALS})",
    f'(allow file-read* file-write* (require-all {_TERMINALS} (extension "com.apple.sandbox.pty")))',
    "(allow ipc-posix-sem*)",
    "(allow ipc-posix-shm*)",
    "(allow user-preference-read)",
    "(allow iokit-get-properties)",
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    '(allow iokit-open (iokit-registry-entry-class "IOSurfaceRootUserClient"))',
    # How a browser's processes find each other.
    '(allow mach-register (global-name-regex #"MachPortRendezvousServer"))',
)
_BY_ACCESS = {
    Access.HIDDEN: ("(deny file-read* file-write* {})",),
    Access.READ: ("(allow file-read* {})", "(deny file-write* {})"),
    Access.WRITE: ("(allow file-read* file-write* {})",),
}


@dataclass(frozen=True)
class Mac:
    """The places that every program of one person shares, with their links resolved."""

    keychains: Path
    # /tmp, and the folder that Apple's tools use whatever TMPDIR says.
    temporaries: tuple[Path, ...]


def rules_for(enclosure: Enclosure, mac: Mac) -> list[str]:
    """Raises OSError for a path that a rule cannot name."""
    policy = enclosure.policy
    rules = [*_ORDINARY_WORK, *(f'(deny mach-lookup (global-name "{name}"))' for name in _REFUSED_SERVICES)]
    # They give the variables of any process of the person's.
    rules.append('(deny sysctl-read (sysctl-name-prefix "kern.procargs"))')
    if policy.access(mac.keychains / "login.keychain-db") is not Access.HIDDEN:
        rules += [f'(allow mach-lookup (global-name "{name}"))' for name in _KEYCHAIN_SERVICES]
    if temporary := enclosure.temporary:
        policy |= Policy(writable=frozenset([temporary])) | _sharing(policy, mac.temporaries)
        rules += ["(allow system-socket)", *_hosts(enclosure), *_sockets(policy, temporary)]
    return [*rules, *_files(policy)]


def _sharing(policy: Policy, folders: tuple[Path, ...]) -> Policy:
    """What is only to be read in them stays so, as does the file that tells the person's `git` which program to run."""
    read_only = {path for path in policy.readable if policy.access(path) is Access.READ}
    return Policy(writable=frozenset(folders), frozen=frozenset(read_only | {each / "xcrun_db" for each in folders}))


def _files(policy: Policy) -> Iterator[str]:
    """Rules go by path, so no folder above a guarded one may be renamed."""
    for path, access in policy.rules.items():
        yield from (rule.format(_filter("subpath", path)) for rule in _BY_ACCESS[access])
    guarded = [path for path, access in policy.rules.items() if access is not Access.WRITE and path.exists()]
    for folder in sorted({folder for path in guarded for folder in path.parents}):
        if policy.access(folder) is Access.WRITE:
            yield f"(deny file-write-unlink {_filter('literal', folder)})"


def _hosts(enclosure: Enclosure) -> list[str]:
    """Seatbelt tells no host from another but this one, whose other ports may lead anywhere."""
    if enclosure.loopback is None:
        return ['(allow network-bind network-inbound (local ip "*:*"))', '(allow network-outbound (remote ip "*:*"))']
    assert isinstance(enclosure.loopback, SharedLoopback)
    return [
        '(allow network-bind network-inbound (local ip "localhost:*"))',
        *(f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in sorted(enclosure.loopback.ports)),
    ]


def _sockets(policy: Policy, temporary: Path) -> Iterator[str]:
    yield f"(allow network-bind network-inbound {_filter('subpath', temporary)})"
    for path in (temporary, *sorted(policy.sockets)):
        yield f"(allow network-outbound {_filter('subpath', path)})"


def _filter(kind: str, path: Path) -> str:
    text = str(path)
    if any(character < " " or character == "\x7f" or "\ud800" <= character <= "\udfff" for character in text):
        raise OSError(errno.EINVAL, f"The sandbox cannot name {text!r}. Rename it without control characters")
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'({kind} "{escaped}")'
