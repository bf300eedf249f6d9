"""A merge request's discussions, as comments."""

from cachetools import LRUCache

from truss_agent.features.forges.gitlab.api import Api, if_visible, segment
from truss_agent.features.forges.gitlab.people import People
from truss_agent.features.forges.gitlab.shapes import Discussion, MergeRequest, Position
from truss_api import limits
from truss_api.v1.comment_pb2 import Comment, Thread

_MOST_REMARKS = 100
_REMEMBERED_QUOTES = 2000


class Threads:
    def __init__(self, api: Api, project_url: str, people: People) -> None:
        self._api = api
        self._project_url = project_url
        self._people = people
        self._quotes: LRUCache[tuple[str, str, int], str] = LRUCache(_REMEMBERED_QUOTES)

    async def read(self, request: MergeRequest) -> list[Comment]:
        url = f"{self._project_url}/merge_requests/{request.iid}/discussions"
        discussions = await self._api.read_all(url, list[Discussion])
        comments = [await self._comment(discussion, request) for discussion in discussions]
        return [comment for comment in comments if comment is not None]

    async def _comment(self, discussion: Discussion, request: MergeRequest) -> Comment | None:
        notes = [note for note in discussion.notes if note.is_remark]
        if not notes:
            return None
        first, *replies = notes
        resolvable = [note for note in notes if note.resolvable]
        thread = Thread(
            id=discussion.id,
            url=f"{request.web_url}#note_{first.id}",
            remarks=[await self._people.remark(note) for note in (first, *replies[1 - _MOST_REMARKS :])],
            resolved=bool(resolvable) and all(note.resolved for note in resolvable),
            resolved_in_truss=not resolvable,
        )
        opening = thread.remarks[0]
        comment = Comment(thread=thread, text=opening.text, author=opening.author, create_time=opening.time)
        if first.position:
            await self._place(comment, first.position, request)
        return comment

    async def _place(self, comment: Comment, position: Position, request: MergeRequest) -> None:
        comment.path = position.new_path or position.old_path or ""
        comment.line = position.new_line or position.old_line or 0
        comment.old_side = bool(position.old_line and not position.new_line)
        # GitLab carries a position along at each push, for as long as its line is there.
        comment.outdated = position.head_sha != request.sha
        commit = position.base_sha if comment.old_side else position.head_sha
        path = position.old_path if comment.old_side else position.new_path
        if commit and path and comment.line and (comment.outdated or comment.old_side):
            comment.quote = await self._quote(commit, path, comment.line)

    async def _quote(self, commit: str, path: str, line: int) -> str:
        """A note does not hold the text of its line, and the head commit lacks this one."""
        if (commit, path, line) not in self._quotes:
            url = f"{self._project_url}/repository/files/{segment(path)}/raw"
            lines = (await if_visible(self._api.read_text(url, ref=commit)) or "").split("\n")
            text = lines[line - 1] if line <= len(lines) else ""
            self._quotes[commit, path, line] = text.removesuffix("\r")[: limits.QUOTE_CHARACTERS]
        return self._quotes[commit, path, line]
