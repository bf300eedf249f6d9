"""A reviewer's findings, which are rows of the comments table."""

from pathlib import PurePosixPath

from truss_api.comments import is_undecided
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.opinion_pb2 import Finding, Severity
from truss_api.v1.opinion_service_pb2 import FileFindingRequest, FileFindingResponse
from truss_api.v1.session_pb2 import Session
from truss_api.v1.token_pb2 import Token
from truss_link.opinions_pb2 import FindReviewedLineRequest, FindReviewedLineResponse
from truss_server.chat.sessions.rows import session_of
from truss_server.core.names import one_line
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import comments
from truss_server.work.comments import COMMENTS
from truss_server.work.opinions.rows import opinion_of, repository_on
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.worktree_pb2 import StoredOpinion

MOST_FINDINGS = 50
TEXT_CHARACTERS = 4000
# Of earlier opinions. The oldest give way.
_MOST_UNDECIDED = 150
_REMEMBERED_DISMISSALS = 30
_GIST_CHARACTERS = 300
_PLACE_CHARACTERS = 1000


async def findings_of(db: Reader, worktree_id: str) -> list[Comment]:
    return [each for each in await comments.comments_of(db, worktree_id) if each.HasField("finding")]


def gist(finding: Comment) -> str:
    """One line, by which it is known again wherever its line has moved."""
    return one_line(f"{finding.path}: {finding.text}", _GIST_CHARACTERS)


async def find_place(database: Database, links: Links, request: FileFindingRequest, caller: Token) -> Comment:
    """The line that it names, as the reviewed commit has it. Its reviewer may have changed its own copy."""
    async with database.read() as db:
        chat, opinion = await _reviewing(db, caller)
        host = await HOSTS.find(db, chat.host_id)
        repository = await repository_on(db, host.id, await WORKTREES.find(db, chat.reviewing.worktree_id))
    _check(request)
    place = Comment(path=_path_in_copy(request.path, chat), line=request.line, old_side=request.old_side)
    place.quote = request.quote[:_PLACE_CHARACTERS]
    (change,) = opinion.changes
    asked = FindReviewedLineRequest(
        host_id=host.id, repository=repository, base=change.base, commit=change.commit, place=place
    )
    return (await links.ask(host, asked, FindReviewedLineResponse)).place


async def file(tx: Transaction, request: FileFindingRequest, place: Comment, caller: Token) -> FileFindingResponse:
    chat, opinion = await _reviewing(tx, caller)
    shown, worktree_id = opinion.shown, chat.reviewing.worktree_id
    tx.project_id = chat.project_id
    comment = Comment(id=new_id(), worktree_id=worktree_id, text=request.text.strip(), author=shown.harness)
    comment.MergeFrom(place)
    comment.finding.CopyFrom(Finding(severity=request.severity, harness=shown.harness, opinion=shown.number))
    comment.create_time.FromDatetime(tx.now)
    if twin := next((each for each in await findings_of(tx, worktree_id) if _are_alike(each, comment)), None):
        return FileFindingResponse(comment=twin, known=True)
    async with changing(tx, worktree_id) as machine:
        if gist(comment) in machine.worktree.opinion_notes.dismissed:
            return FileFindingResponse(comment=comment, known=True)
        if shown.finding_count >= MOST_FINDINGS:
            advice = "Name any others that matter in your summary, and end your turn."
            raise TrussError(Reason.TOO_LARGE, f"An opinion has at most {MOST_FINDINGS} findings. {advice}")
        machine.worktree.opinion.shown.finding_count += 1
    await COMMENTS.save(tx, comment)
    return FileFindingResponse(comment=comment)


async def keep(tx: Transaction, prefix: str) -> Comment:
    comment = await COMMENTS.find(tx, prefix)
    if not comment.HasField("finding"):
        raise TrussError(Reason.INVALID, "That is a comment and no agent's finding, so it needs no keeping.")
    if is_undecided(comment):
        comment.finding.kept = True
        await COMMENTS.save(tx, comment)
    return comment


async def note_dismissal(tx: Transaction, deleted: Comment) -> None:
    """So that the next reviewer does not raise it again."""
    if deleted.HasField("finding") and not deleted.finding.sent:
        async with changing(tx, deleted.worktree_id) as machine:
            dismissed = machine.worktree.opinion_notes.dismissed
            dismissed[:] = [*dismissed, gist(deleted)][-_REMEMBERED_DISMISSALS:]


async def make_room(tx: Transaction, worktree_id: str) -> None:
    """For the next opinion, which finds again whatever went back and was not mended."""
    found = await findings_of(tx, worktree_id)
    undecided = list(filter(is_undecided, found))
    await comments.delete(tx, [*(each for each in found if each.finding.sent), *undecided[:-_MOST_UNDECIDED]])


async def clear(tx: Transaction, worktree_id: str) -> None:
    """For work that is merged. Those that were kept are the person's, and stay."""
    found = await findings_of(tx, worktree_id)
    await comments.delete(tx, [each for each in found if each.finding.sent or not each.finding.kept])


async def _reviewing(db: Reader, caller: Token) -> tuple[Session, StoredOpinion]:
    chat = await session_of(db, caller)
    if chat.reviewing.of_race:
        raise TrussError(Reason.FORBIDDEN, "A comparison has no findings. Say it in your closing message.")
    if not (opinion := await opinion_of(db, chat)):
        raise TrussError(Reason.LEASE_LOST, "This review is over, and takes no more findings. Stop.")
    return chat, opinion


def _check(request: FileFindingRequest) -> None:
    if not request.severity or request.severity not in Severity.values():
        raise TrussError(Reason.INVALID, "Give a severity: high, medium or low.")
    if not request.text.strip():
        raise TrussError(Reason.INVALID, "The finding is empty. Say what is wrong, and when it shows.")
    if len(request.text) > TEXT_CHARACTERS:
        raise TrussError(Reason.TOO_LARGE, f"A finding has at most {TEXT_CHARACTERS:,} characters. Shorten it.")


def _path_in_copy(given: str, chat: Session) -> str:
    path = PurePosixPath(given)
    name = str(path.relative_to(chat.folder) if path.is_relative_to(chat.folder) else path)
    if not (comments.is_path_in_repository(name) and name.isprintable() and len(name) <= _PLACE_CHARACTERS):
        raise TrussError(Reason.INVALID, "Give the file's path from the top of your folder, such as src/cart.py.")
    return name


def _are_alike(earlier: Comment, new: Comment) -> bool:
    """That of an earlier opinion may have moved with its line. In one opinion, two lines may read the same."""
    if earlier.finding.opinion == new.finding.opinion and not earlier.outdated and earlier.line != new.line:
        return False
    same_words = earlier.text.casefold().split() == new.text.casefold().split()
    return same_words and (earlier.path, earlier.quote, earlier.old_side) == (new.path, new.quote, new.old_side)
