"""What can be done to a card, from the board and from its review."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from truss_api.enums import value_of, word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL, APPROVAL_MODE_ASK
from truss_api.v1.task_pb2 import Task
from truss_api.wording import card_title
from truss_clients.card_lines import race_at_stake
from truss_clients.tui.choosing import choose_harness
from truss_clients.tui.dialogs import Confirm, Pick, ask_text
from truss_clients.tui.view import View

_PERMISSIONS = [("Ask me about each", APPROVAL_MODE_ASK), ("Allow all", APPROVAL_MODE_ALL)]
_OFFERED = (
    *("dispatch", "dispatch when ready", "race", "approve", "verify", "stop"),
    *("send back", "plan", "shelve", "block", "delete"),
)
_TO_DRAFT = "dispatch to a draft"
_ENDS_A_RACE = ("stop", "plan", "shelve", "block")


class CardKeys(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "card('dispatch')", "Run"),
        Binding("b", "card('send back')", "Send back"),
        Binding("c", "chat", "Chat"),
        Binding("o", "card('')", "Other…"),
    ]

    @property
    def card(self) -> Task | None:
        raise NotImplementedError

    def action_chat(self) -> None:
        if (card := self.card) and card.lease.session_id:
            self.truss.attempt(lambda: self.truss.open_chat(card.lease.session_id))
        else:
            self.say("The card has no chat yet.")

    def action_card(self, name: str) -> None:
        async def act() -> None:
            if not (card := self.card):
                return
            open_now = [word(pb.TaskAction, move.action) for move in card.moves if not move.refusal]
            choices = [(each.replace("dispatch", "run").capitalize(), each) for each in _OFFERED if each in open_now]
            choices += [("Have its run end in a draft pull request", _TO_DRAFT)] if "dispatch" in open_now else []
            if chosen := name or await self.ask(Pick(card_title(card), choices)):
                require(card, value_of(pb.TaskAction, "dispatch" if chosen == _TO_DRAFT else chosen))
                await self._do(card, chosen)

        self.attempt(act)

    async def run_card(self, card: Task, question: str, *, when_ready: bool = False, to_draft: bool = False) -> None:
        """The harness of its last run is offered first, and keeps its model. It ends in a draft if that run did."""
        last = card.dispatch
        if not (harness := await choose_harness(self, question, first=last.harness)):
            return
        kept = f", with {last.model}" if last.model and harness.name == last.harness else ""
        if mode := await self.ask(Pick(f"Permissions for {harness.name}{kept}", _PERMISSIONS)):
            request = rpc.DispatchTaskRequest(task_id=card.id, harness=harness.name, host_id=harness.host_id)
            request.approval_mode, request.when_ready = mode, when_ready
            request.draft_pull = to_draft or last.draft_pull
            await self.client.call(self.client.tasks.DispatchTask, request)

    async def _do(self, card: Task, name: str) -> None:
        call, tasks, ask = self.client.call, self.client.tasks, self.ask
        if (
            name in _ENDS_A_RACE
            and (cost := race_at_stake(card))
            and not await ask(Confirm("Call off the race?", cost))
        ):
            return
        match name:
            case "dispatch" | "dispatch when ready":
                await self.run_card(card, "Run the card on", when_ready=name != "dispatch")
            case _ if name == _TO_DRAFT:
                await self.run_card(card, "Run the card, and push it unread, on", to_draft=True)
            case "race" if (one := await choose_harness(self, "Race the card on")) and (
                other := await choose_harness(self, f"Race {one.name} against")
            ):
                if mode := await ask(Pick("Permissions", _PERMISSIONS)):
                    both = [pb.Dispatch(harness=it.name, host_id=it.host_id, approval_mode=mode) for it in (one, other)]
                    await call(tasks.RaceTask, rpc.RaceTaskRequest(task_id=card.id, attempts=both))
            case "approve":
                await call(tasks.ApproveTask, rpc.ApproveTaskRequest(task_id=card.id))
            case "verify":
                await call(tasks.VerifyTask, rpc.VerifyTaskRequest(task_id=card.id))
            case "stop":
                await call(tasks.StopTask, rpc.StopTaskRequest(task_id=card.id))
            case "send back" if note := await ask(ask_text("Send the card back", "What is to change")):
                conflicted = bool(card.merge.conflicts)
                await call(
                    tasks.SendTaskBack, rpc.SendTaskBackRequest(task_id=card.id, note=note, merge_target=conflicted)
                )
            case "plan" | "shelve" | "block":
                column = next(move.column for move in card.moves if move.action == value_of(pb.TaskAction, name))
                await call(tasks.MoveTask, rpc.MoveTaskRequest(task_id=card.id, column=column))
            case "delete" if await ask(Confirm("Delete the card?", race_at_stake(card) or "Its branch stays.")):
                await call(tasks.DeleteTask, rpc.DeleteTaskRequest(task_id=card.id))


def require(card: Task, action: int) -> None:
    if refusal := next((move.refusal for move in card.moves if move.action == action), ""):
        raise TrussError(Reason.MOVE_REFUSED, refusal)
