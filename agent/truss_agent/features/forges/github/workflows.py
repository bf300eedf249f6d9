"""Whether a pull request can expect any jobs."""

import asyncio

import yaml

from truss_agent.features.forges.github.api import Node, Place

_SIGNS = """
query Signs($owner: String!, $name: String!, $ref: String!, $workflows: String!) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $ref) { target { ... on Commit { statusCheckRollup { state } } } }
    object(expression: $workflows) { ... on Tree { entries { name object { ... on Blob { text } } } } }
  }
}"""


class _Commit(Node):
    status_check_rollup: object = None


class _Ref(Node):
    target: _Commit


class _Blob(Node):
    text: str | None = None


class _Entry(Node):
    name: str
    object: _Blob | None


class _Tree(Node):
    entries: list[_Entry] | None = None


class _Repository(Node):
    ref: _Ref | None
    object: _Tree | None


class _Signs(Node):
    repository: _Repository


async def has_jobs(place: Place, branch: str) -> bool:
    ref = f"refs/heads/{branch}"
    found = (await place.ask(_SIGNS, _Signs, ref=ref, workflows=f"{ref}:.github/workflows")).repository
    if found.ref and found.ref.target.status_check_rollup:
        return True
    entries = found.object.entries if found.object and found.object.entries else []
    texts = [each.object.text or "" for each in entries if each.object and each.name.endswith((".yml", ".yaml"))]
    return await asyncio.to_thread(any, map(runs_for_a_pull, texts))


def runs_for_a_pull(workflow: str) -> bool:
    """Not so one that only a schedule, a tag or a person starts."""
    try:
        # Any other loader takes the key `on` for true.
        document = yaml.load(workflow, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return False
    events = document.get("on", []) if isinstance(document, dict) else []
    events = [events] if isinstance(events, str) else events
    if "pull_request" in events or "pull_request_target" in events:
        return True
    filters = events.get("push", "") if isinstance(events, dict) else ""
    only_tags = "tags" in filters and "branches" not in filters and "branches-ignore" not in filters
    return "push" in events and not only_tags
