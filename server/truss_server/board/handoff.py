"""What a card's agent is told."""

from truss_api.v1.task_pb2 import Task
from truss_api.wording import title_for_agents
from truss_server.work import prompts

GO_ON = "Your last turn did not finish. Go on with the card from where you were."
TAKING_OVER = "Another agent began this card in this folder, and met a rate limit. Go on from what it left."

_MANAGED = """\
You are on the branch `{branch}`, in a folder of its own. Stay on it, and do not merge or push. When you stop, Truss
commits your work and runs the checks, and then a person reviews it."""
_EXTERNAL = """\
Work in `{folder}` on the branch `{branch}`, and commit there. Do not merge it. When it is finished, run
`trussctl task ready {id}`: Truss runs the checks, and then a person reviews it."""
_STACKED = """\
It stands on `{branch}`, whose work is not merged yet and is reviewed apart. Build on that, and leave its commits as
they are: Truss restacks this branch when they change."""
_NOT_YOURS = "One that fails on `{target}` in the same way is not yours to mend, unless the goal says so."
_REPORTING = """\
`trussctl agent verify` runs the checks now. `trussctl agent blocked "WHY"` hands the card to a person, and
`trussctl agent done "SUMMARY"` leaves a summary for the reviewer."""


def brief(task: Task) -> str:
    title, given, checks = title_for_agents(task), task.brief, task.checks or task.project_checks
    passing = "These commands pass:\n" + "\n".join(
        f"    {line}" for each in checks for line in ["", *each.splitlines()]
    )
    if not task.checks:
        passing += f"\n\n{_NOT_YOURS.format(target=task.target)}"
    how = _MANAGED if task.dispatch.harness else _EXTERNAL
    sections = {
        "Goal": given.prompt or title,
        "Scope": given.scope or "Only what the goal needs.",
        "Planned changes": given.planned_changes or "None are laid down. Read the code, and choose the smallest.",
        "Risks": given.risks or "Say what could break.",
        "Deliverables": given.deliverables or "The change, with tests where the project has them.",
        "Completion criteria": "\n\n".join(filter(None, (given.completion_criteria, passing if checks else "")))
        or "The goal is met. This card has no checks, so say how you made sure.",
        "Follow-up notes": given.follow_up_notes or "End by listing what you left for later.",
        "From the review": task.feedback,
        "What it builds on": _STACKED.format(branch=below) if (below := _below_branch(task)) else "",
        "How to work": how.format(branch=task.branch, folder=task.folder or task.root, id=task.id)
        + f"\n\n{_REPORTING}",
    }
    return "\n\n".join([f"# {title}", *(f"## {name}\n\n{text}" for name, text in sections.items() if text)]) + "\n"


def rework(task: Task) -> str:
    return f"The card was sent back.\n\n{task.feedback}"


def rejected(failure: str) -> str:
    return f"The card is not done. {prompts.quoted(failure)}\n\nMend that, and stop again."


def merging_in(task: Task) -> str:
    done = "has been" if task.dispatch.harness else "must be"
    branch = _below_branch(task) or task.target
    return f"`{branch}` {done} merged into this branch. Resolve any conflicts, and mend whatever that breaks."


def _below_branch(task: Task) -> str:
    return "" if task.stack.leaving else task.stack.below_branch
