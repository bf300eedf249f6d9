"""What a pull request says of its commit, and what it never says of the person's machines."""

import re
from collections.abc import Iterable

from truss_server.work.worktree_pb2 import Worktree

_HOME = re.compile(r"(?<![\w.~-])(?:/(?:home|Users)/[^/\s`'\"]+|/root(?![\w.-]))")
_CHECK_CHARACTERS = 300


def proof_of(worktree: Worktree) -> str:
    """In Markdown, with no command's output."""
    checked = worktree.verification
    if not checked.commit:
        return ""
    if checked.failure:
        return f"**Its checks have not passed** on {checked.commit}."
    if not checked.checks:
        return f"No checks were run on {checked.commit}: it has none."
    remarks = dict.fromkeys(checked.flaky, " (flaky: it failed first)")
    lines = [f"- {code(public(each, worktree)[:_CHECK_CHARACTERS])}{remarks.get(each, '')}" for each in checked.checks]
    return "\n".join([f"These checks passed on {checked.commit}:", "", *lines])


def public(text: str, worktree: Worktree, host_names: Iterable[str] = ()) -> str:
    """The text without the worktree's place on the person's machines, their home folder or their hosts' names."""
    folders = {worktree.folder, worktree.planned_folder, worktree.root} - {"", "/"}
    for folder in sorted(folders, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.-]){re.escape(folder)}(?![\w-])", ".", text)
    text = _HOME.sub("~", text)
    for name in filter(None, host_names):
        text = re.sub(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-])", "HOST", text)
    return text


def code(text: str) -> str:
    """One line of Markdown code, which the text cannot end."""
    line = " ".join(text.split())
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
