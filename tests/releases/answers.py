"""What a hub says of the things that it keeps for good."""

from google.protobuf.json_format import MessageToDict

LISTS = ("Sessions", "Projects", "Tasks", "Todos", "Grants", "Layouts", "Schedules")
# What the hub works out afresh, rather than keeps.
DERIVED = {"cursor", "revision", "moves", "harnessRunning"}


def answers(api):
    found = {name: getattr(api, f"List{name}")() for name in LISTS}
    for session in found["Sessions"].sessions:
        found[f"turns {session.id}"] = api.ListTurns(session_id=session.id)
        found[f"approvals {session.id}"] = api.ListApprovals(session_id=session.id, include_closed=True)
        found |= {f"item {session.id} {item.id}": item for item in api.items(session.id)}
    for task in found["Tasks"].tasks:
        found[f"card {task.id}"] = api.GetTask(task_id=task.id).task
        found[f"evidence {task.id}"] = api.ListEvidence(task_id=task.id)
    return dict(leaves("", {name: MessageToDict(message) for name, message in found.items()}))


def leaves(path, value):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in DERIVED:
                yield from leaves(f"{path}/{key}", inner)
    else:
        yield path, value
