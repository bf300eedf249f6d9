"""What a review can do on a forge. One that pushes is given the worktree as it is on screen, checked."""

from collections.abc import Sequence

from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_service_pb2 as rpc
from truss_api.v1.comment_pb2 import Comment, ReplyToThreadRequest, ResolveThreadRequest
from truss_api.v1.work_pb2 import WORK_STATE_READY, Work
from truss_api.v1.work_service_pb2 import SendWorkBackRequest
from truss_api.wording import plural
from truss_clients.pull_lines import pull_line
from truss_clients.tui.dialogs import Confirm, Form, Pick
from truss_clients.tui.parts import Part
from truss_clients.tui.review.parts import proof_words
from truss_clients.tui.review.pull_form import PullForm
from truss_clients.work_lines import comment_place, comment_state, has_open_pull
from truss_clients.worktrees import Worktree

_TRIES = (1, 3, 5, 10)


async def push(view: Part, work: Work) -> None:
    checked, has_failed = work.verification, work.state != WORK_STATE_READY
    if has_failed and has_open_pull(work) and not work.pull.draft:
        advice = f"Mend that, or make {work.pull.label} a draft: `o`, then Edit."
        raise TrussError(Reason.MOVE_REFUSED, f"Its checks failed. {advice}")
    where = work.pull.label if has_open_pull(work) else work.push.remote or work.remote or "its remote"
    if await view.ask(Confirm(f"Push {checked.commit[:8]} to {where}?", proof_words(checked, work.pull))):
        pushed = (await Worktree(view.client, work).push(checked.commit, despite_checks=has_failed)).push
        view.say(f"Pushed {pushed.commit[:8]} to {pushed.remote}/{pushed.branch}.")


async def open_pull(view: Part, work: Work) -> None:
    """Or edits the one that is open. With no forge, it can only push."""
    draft = await view.client.call(view.client.pulls.GetPullDraft, rpc.GetPullDraftRequest(worktree_id=work.id))
    if not draft.forge_name:
        await push(view, work)
    elif pull := await view.ask(PullForm(view.truss, work, draft)):
        view.say(f"{pull.label} is at {pull.url}")


async def leave_draft(view: Part, work: Work) -> None:
    checked = work.verification
    question = f"Mark {work.pull.label} ready for review, at {checked.commit[:8]}?"
    if await view.ask(Confirm(question, proof_words(checked, work.pull))):
        await Worktree(view.client, work).open_pull(checked.commit, draft=False)


async def refresh(view: Part, work: Work) -> None:
    view.say(pull_line((await Worktree(view.client, work).refresh_pull()).pull) or "It has no pull request.")


async def keep_green(view: Part, work: Work) -> None:
    choices = {
        "Off": rpc.SetKeepGreenRequest(tries=0),
        **{f"On, for {plural(n, 'fix', 'fixes')} in a row": rpc.SetKeepGreenRequest(tries=n) for n in _TRIES},
        "As its project does": rpc.SetKeepGreenRequest(),
    }
    question = "Keep it green? Failures go to its agent, whose fix is checked and pushed unseen."
    if (request := await view.ask(Pick(question, choices.items()))) is not None:
        request.worktree_id = work.id
        await view.client.call(view.client.pulls.SetKeepGreen, request)


async def answer_thread(view: Part, work_id: str, comments: Sequence[Comment]) -> None:
    """`work_id` may be a chat's, which is then the one that a thread is sent to."""
    threads = sorted((each for each in comments if each.HasField("thread")), key=lambda each: each.thread.resolved)
    if not threads:
        raise TrussError(Reason.NOT_FOUND, "Nobody has commented on a pull request of it.")
    choices = [(f"{comment_place(each)} ({comment_state(each)}) {each.author}: {each.text}", each) for each in threads]
    if not (comment := await view.ask(Pick("Which thread", choices))):
        return
    client, place, resolved = view.client, comment_place(comment), comment.thread.resolved

    async def reply(texts: list[str]) -> object:
        request = ReplyToThreadRequest(comment_id=comment.id, text=texts[0])
        return await client.call(client.comments.ReplyToThread, request)

    deeds = ("Reply", "Reopen") if resolved else ("Reply", "Resolve", "Send it to its agent")
    match await view.ask(Pick(f"The thread on {place}", zip(deeds, deeds, strict=True))):
        case "Reply":
            await view.ask(Form(f"Reply on {place}, with your login", {"Your answer": ""}, reply))
        case "Resolve" | "Reopen":
            request = ResolveThreadRequest(comment_id=comment.id, reopen=resolved)
            await client.call(client.comments.ResolveThread, request)
        case "Send it to its agent":
            shown = [remark.id for remark in comment.thread.remarks]
            await client.call(client.work.SendWorkBack, SendWorkBackRequest(worktree_id=work_id, remark_ids=shown))
            view.say("Sent to its agent, with the other unsent comments. `c` opens the chat.")
