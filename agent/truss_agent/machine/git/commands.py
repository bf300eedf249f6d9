"""What a git command may run besides git, which decides the sandbox that it needs."""

from collections.abc import Sequence

from truss_agent.machine.git.runner import NO_HOOKS, Git

_WITH_PROGRAMS = frozenset(
    {"commit", "commit-tree", "merge", "rebase", "checkout", "checkout-index", "switch", "restore", "submodule"}
    | {"pre-push"}
)
# No setting makes these run a program, but with the options below. A monitor is always off where git is confined.
_INERT = frozenset(
    {"rev-parse", "rev-list", "for-each-ref", "merge-base", "check-ref-format", "check-attr", "config", "var"}
    | {"cat-file", "ls-tree", "ls-files", "diff-tree", "pack-objects", "index-pack", "stripspace"}
)
_INERT_WITHOUT_HOOKS = frozenset({"update-ref", "symbolic-ref"})
_INERT_WITHOUT_SETTINGS = frozenset({"update-index", "diff-files", "read-tree", "write-tree", "hash-object"})
_RUNNING_OPTIONS = frozenset({"-m", "--modified", "-d", "--deleted", "--filters", "--textconv", "--ext-diff"})


def runs_programs(args: Sequence[str]) -> bool:
    """Its hooks, filters or signing may need caches, the network or the node. Any other command is bookkeeping."""
    return "--hard" in args or (args[0] in _WITH_PROGRAMS and "--no-gpg-sign" not in args)


def is_inert(git: Git, args: Sequence[str]) -> bool:
    """It runs nothing but git, whatever an agent has written in its folder."""
    if args[0] in _INERT:
        return _RUNNING_OPTIONS.isdisjoint(args)
    if args[0] in _INERT_WITHOUT_HOOKS:
        only_reads = args[0] == "symbolic-ref" and set(args[1:]) <= {"--quiet", "--short", "HEAD"}
        return only_reads or NO_HOOKS in git.settings
    return args[0] in _INERT_WITHOUT_SETTINGS and git.has_own_settings
