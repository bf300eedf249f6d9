"""Finds a repository's template for pull requests."""

import re

from truss_agent.features.worktrees.target import target_tip
from truss_agent.machine.git.runner import Git
from truss_api import limits

# Where forges look for a template, in the order in which they do.
_TEMPLATE_FOLDERS = (".forgejo/", ".gitea/", ".github/", "", "docs/", ".gitlab/merge_request_templates/")
_TEMPLATE = re.compile(r"(?:.*/)?pull_request_template(?:\.md|\.txt)?|\.gitlab/.*/default\.md", re.IGNORECASE)
_TEMPLATE_BYTES = 32 * limits.KIB


async def read_template(git: Git, target: str) -> str:
    """From the target's commit, where no agent has changed it. A link, or a file that is too large, is none."""
    tip = await target_tip(git, target)
    found = []
    for entry in await git.records("ls-tree", "-z", "--long", tip, "--", *(each or "." for each in _TEMPLATE_FOLDERS)):
        facts, _, path = entry.partition("\t")
        mode, _, blob, size = facts.split()
        folder = path[: path.rfind("/") + 1]
        is_template = mode.startswith("100") and folder in _TEMPLATE_FOLDERS and _TEMPLATE.fullmatch(path)
        if is_template and int(size) <= _TEMPLATE_BYTES:
            found.append((_TEMPLATE_FOLDERS.index(folder), blob))
    if not found:
        return ""
    return (await git.run("cat-file", "blob", min(found)[1])).decode(errors="replace")
