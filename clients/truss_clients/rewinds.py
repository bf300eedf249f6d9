"""Planning and making a rewind or a return, for the command line, the terminal UI and the Python API alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truss_api.errors import Reason, TrussError
from truss_api.v1 import rewind_pb2 as pb
from truss_api.v1.item_pb2 import ListItemsRequest
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import ListTurnsRequest, SendPromptResponse, Turn
from truss_api.wording import plural
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.transcript import Transcript

_SECONDS = 900


@dataclass
class Rewinding:
    """To before a turn, or with `rewind_id` back to what that set aside."""

    client: Client
    session: Session
    point: pb.RewindPoint | None = None
    rewind_id: str = ""
    files: pb.RewindFiles = field(default_factory=pb.RewindFiles)
    harness: str = ""
    model: str = ""

    def answer(self, own_paths: Iterable[str]) -> None:
        """Says which of the files in doubt are the chat's. None at all is an answer too."""
        self.files.answer.SetInParent()
        self.files.answer.own_paths.extend(own_paths)

    async def plan(self) -> pb.GetRewindPlanResponse:
        request = pb.GetRewindPlanRequest(
            session_id=self.session.id, point=self.point, rewind_id=self.rewind_id, files=self.files
        )
        return await self.client.call(self.client.rewinds.GetRewindPlan, request, _SECONDS)

    async def prompt_of(self, text: str | None, attach: Sequence[Path] = ()) -> pb.RewindSessionRequest.Prompt:
        """With no text it is the turn's own. The files go along with the turn's."""
        attachments = await Draft.of(text or "", attach).upload(self.client, self.session.id) if attach else []
        return pb.RewindSessionRequest.Prompt(text=text, attachments=attachments)

    async def rewind(self, prompt: pb.RewindSessionRequest.Prompt | None = None) -> pb.RewindSessionResponse:
        request = pb.RewindSessionRequest(
            session_id=self.session.id,
            point=self.point,
            prompt=prompt,
            files=self.files,
            harness=self.harness,
            model=self.model,
        )
        return await self.client.call(self.client.rewinds.RewindSession, request)

    async def go_back(self) -> pb.ReturnToRewindResponse:
        request = pb.ReturnToRewindRequest(rewind_id=self.rewind_id, files=self.files)
        return await self.client.call(self.client.rewinds.ReturnToRewind, request)


def prompt_sent(response: pb.RewindSessionResponse) -> SendPromptResponse:
    if not response.HasField("turn"):
        raise TrussError(Reason.INTERNAL, "The chat was rewound, but took no prompt. Its transcript says why.")
    return SendPromptResponse(turn=response.turn, cursor=response.cursor)


async def turns_of(client: Client, session_id: str, rewind_id: str = "") -> list[Turn]:
    request = ListTurnsRequest(session_id=session_id, rewind_id=rewind_id)
    return await client.rows(client.turns.ListTurns, request, lambda page: page.turns)


async def rewinds_of(client: Client, session_id: str) -> list[pb.Rewind]:
    """Those that still hold turns, oldest first."""
    request = pb.ListRewindsRequest(session_id=session_id)
    rows = await client.rows(client.rewinds.ListRewinds, request, lambda page: page.rewinds)
    return [rewind for rewind in rows if not rewind.returned]


async def read_rewound(client: Client, session: Session, rewind_id: str) -> Transcript:
    """With the beginning of each item's text."""
    transcript = Transcript(session, rewind_id)
    request = ListItemsRequest(session_id=session.id, rewind_id=rewind_id)
    for item in await client.rows(client.items.ListItems, request, lambda page: page.items):
        transcript.put(item)
    return transcript


def span_of(rewind: pb.Rewind) -> str:
    last = rewind.first_turn + rewind.turn_count - 1
    return f"turn {last}" if rewind.turn_count == 1 else f"turns {rewind.first_turn} to {last}"


def effect_lines(effect: pb.RewindEffect) -> list[Line]:
    lines: list[Line] = [(f"{plural(effect.file_count, 'file')} changed.", "dim")] if effect.file_count else []
    lines += [(f"Took back the commit “{literal_line(subject)}”.", "dim") for subject in effect.commits]
    lines += [(f"Brought back the commit “{literal_line(subject)}”.", "dim") for subject in effect.returned_commits]
    return lines + [(literal(remark), "warning") for remark in effect.remarks]
