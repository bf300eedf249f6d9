"""The questions that lead up to a restore."""

from collections.abc import Sequence

from truss_api.v1.checkpoint_pb2 import Checkpoint, Obstacle, RestoreScope
from truss_clients.change_lines import change_line
from truss_clients.restores import Restore, obstacle_line
from truss_clients.tui.chat.pane import ChatPane
from truss_clients.tui.dialogs import Confirm, Pick

_LISTED = 8


async def offer_restore(chat: ChatPane) -> None:
    """Escape at any question changes nothing."""
    items = sorted((each.item for each in chat.transcript.entries.values()), key=lambda item: -item.position)
    found = [(_name(item.checkpoint), item.checkpoint) for item in items if item.checkpoint.id]
    if not (checkpoint := await chat.ask(Pick("Restore to before the change of", found))):
        return
    if (scope := await chat.ask(Pick("Take back", _scopes(checkpoint)))) is None:
        return
    restore = Restore(chat.client, chat.session, checkpoint.id, scope)
    plan = await restore.plan()
    if plan.unsure:
        if (own := await ask_whose(chat, plan.unsure)) is None:
            return
        restore.answer(own)
        plan = await restore.plan()

    clashes = some_lines([obstacle_line(clash) for clash in plan.clashes], len(plan.clashes))
    if not plan.files:
        chat.say(
            f"Nothing can be taken back.\n{clashes}" if clashes else "No file would change.", failure=bool(clashes)
        )
        return
    detail = some_lines([change_line(change) for change in plan.files], plan.file_count)
    if clashes:
        detail += f"\n\nThese clash with later work, and stay as they are:\n{clashes}"
        scope.kept_paths.extend(clash.path for clash in plan.clashes)
    question = Confirm("Restore the files?", f"{detail}\n\nThe restore can be undone in the same way.")
    if await chat.ask(question):
        await restore.run()


def _name(checkpoint: Checkpoint) -> str:
    paths = ", ".join(file.path for file in checkpoint.files)
    return f"a restore of {paths}" if checkpoint.restored_id else paths


def _scopes(checkpoint: Checkpoint) -> list[tuple[str, RestoreScope]]:
    return [
        ("This chat's changes since then", RestoreScope()),
        ("That change alone", RestoreScope(only=True)),
        ("Everybody's changes since then", RestoreScope(all=True)),
        *(
            (f"Only {file.path}", RestoreScope(only=True, paths=filter(None, (file.old_path, file.path))))
            for file in checkpoint.files
        ),
    ]


async def ask_whose(chat: ChatPane, unsure: Sequence[Obstacle]) -> list[str] | None:
    """The paths that are the chat's."""
    own: list[str] = []
    choices = [("No: leave it", "no"), ("Yes: take it back", "yes"), ("No to all", "none"), ("Yes to all", "all")]
    for number, file in enumerate(unsure):
        title = f"Is this change this chat's? ({number + 1} of {len(unsure)})\n{obstacle_line(file)}"
        match await chat.ask(Pick(title, choices)):
            case None:
                return None
            case "yes":
                own.append(file.path)
            case "all":
                return own + [each.path for each in unsure[number:]]
            case "none":
                break
    return own


def some_lines(lines: list[str], count: int) -> str:
    return "\n".join([*lines[:_LISTED], *([f"… and {count - _LISTED:,} more"] if count > _LISTED else [])])
