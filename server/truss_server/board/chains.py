"""Ordered roles, each a card that waits until the one before is merged."""

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import Brief, ChainLink, Task
from truss_api.v1.task_service_pb2 import ChainTemplate, TaskDraft
from truss_server.board import cards
from truss_server.core.names import one_line, required_name
from truss_server.core.store.transaction import Transaction

_MOST_ROLES = 50
# For each role: its part of the goal, and what it delivers.
_PRODUCT = {
    "Product lock": (
        "Decide who this is for, what it must do, and what it will not. Write no code.",
        "docs/product.md, with acceptance criteria that can be tested.",
    ),
    "Architecture lock": (
        "From docs/product.md, decide the parts, their interfaces and the data. Write no features.",
        "docs/architecture.md, and a skeleton that builds and has a test command.",
    ),
    "Core flow": (
        "Make the main path work from end to end, as those two documents say.",
        "The code, and a test of it.",
    ),
    "UI coherence": (
        "Make every screen or command consistent in its words, layout, and empty and failed states.",
        "The changes, with no new features.",
    ),
    "Data": ("Make storage sound: validation, migrations, and what a crash leaves.", "The changes, with tests."),
    "QA": ("Test each acceptance criterion, and bad input. Mend what fails.", "The tests, and a list of what is open."),
    "Polish": ("Remove dead code, and mend rough wording and slow paths.", "The changes, with behaviour as it was."),
    "Release": (
        "Make it installable, and its README true. Publish nothing.",
        "A version, release notes and the README.",
    ),
}
TEMPLATES = [
    ChainTemplate(
        name="product",
        description="From an idea to a release, in eight steps.",
        roles=[
            ChainTemplate.Role(name=name, brief=Brief(prompt=prompt, deliverables=deliverables))
            for name, (prompt, deliverables) in _PRODUCT.items()
        ],
    )
]


async def create(tx: Transaction, home: Task, draft: TaskDraft, template: ChainTemplate, creator: str) -> list[Task]:
    if not 0 < len(template.roles) <= _MOST_ROLES:
        raise TrussError(Reason.INVALID, f"A chain has from 1 to {_MOST_ROLES} roles.")
    goal, chain_id = required_name("A chain", draft.title), new_id()
    made: list[Task] = []
    for step, role in enumerate(template.roles, 1):
        name = required_name("A role", role.name)
        own = TaskDraft()
        own.CopyFrom(draft)
        own.branch = ""
        own.brief.MergeFrom(role.brief)
        own.title = one_line(f"{name}: {goal}")
        part = f"Yours is step {step} of {len(template.roles)}, {name}. {role.brief.prompt}"
        own.brief.prompt = f"{draft.brief.prompt or goal}\n\n{part.strip()}"
        if made:
            own.dependencies[:] = [made[-1].id]
            own.stack_on = ""
        home.chain.CopyFrom(ChainLink(chain_id=chain_id, role=name, step=step, steps=len(template.roles)))
        made.append(await cards.create(tx, home, own, creator, planned=True))
    return made
