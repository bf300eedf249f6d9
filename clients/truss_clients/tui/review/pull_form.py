"""The title and the body of a pull request, before it is opened or changed."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Button, Checkbox, Input, Static, TextArea

from truss_api.errors import TrussError
from truss_api.v1.pull_pb2 import PullRequest
from truss_api.v1.pull_service_pb2 import GetPullDraftRequest, GetPullDraftResponse, PullExtras
from truss_api.v1.work_pb2 import WORK_STATE_READY, Work
from truss_clients.card_lines import caveat_lines
from truss_clients.literal import literal
from truss_clients.tui.dialogs import Dialog
from truss_clients.tui.drawing import FAINT
from truss_clients.tui.parts import Window
from truss_clients.work_lines import has_open_pull
from truss_clients.worktrees import Worktree

# A checkbox itself tells the two apart by colour alone.
_DRAFT_LABELS = {True: "Draft: yes", False: "Draft: no"}


class PullForm(Dialog[PullRequest]):
    """It stays until the forge has taken it. What was typed is kept if that fails, and if it is closed."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "submit", "Push", priority=True)]
    AUTO_FOCUS = "Input"

    def __init__(self, window: Window, work: Work, draft: GetPullDraftResponse) -> None:
        self._is_open = draft.HasField("pull")
        deed = f"Update {draft.pull.label}" if self._is_open else f"Open a pull request on {draft.forge_name}"
        super().__init__(f"{deed}\n{work.verification.commit[:8]}: {draft.head} → {draft.base}")
        self._window = window
        self._work = work
        self._draft = draft
        self._keys = f"pull title/{work.id}", f"pull body/{work.id}"
        # They may be the forge's, and an editor draws its text as it is.
        self._first = literal(draft.title), literal(draft.body.replace("\r\n", "\n"))
        title, body = map(window.drafts.get, self._keys, self._first)
        has_failed = work.state != WORK_STATE_READY
        self._title_field = Input(title, "Title", compact=True, select_on_focus=False)
        self._body_field = TextArea(body, compact=True, placeholder="What it does, in Markdown")
        is_draft = has_failed or draft.pull.draft
        self._as_draft = Checkbox(_DRAFT_LABELS[is_draft], is_draft, compact=True, disabled=has_failed)
        limit = "Its checks failed, so it can only be a draft.\n" if has_failed else ""
        self._note = Static(Text(f"{limit}Ctrl-S to push, Tab for the next, Escape to cancel", FAINT))
        self._busy = False

    def body(self) -> ComposeResult:
        yield self._title_field
        yield self._body_field
        with Horizontal():
            yield self._as_draft
            yield Button("Add its cost", action="screen.add('cost')", compact=True)
            yield Button("Add its transcript", action="screen.add('transcript')", compact=True)
        with VerticalScroll():
            caveats = "".join(f"{line}\n" for line in caveat_lines(self._work.verification))
            yield Static(Text.assemble((caveats, "yellow"), (f"Truss adds:\n{literal(self._draft.proof)}", FAINT)))
        yield self._note

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._body_field.focus()

    def on_checkbox_changed(self, event: Checkbox.Changed) -> None:
        self._as_draft.label = _DRAFT_LABELS[event.value]

    def on_input_changed(self) -> None:
        self._keep()

    def on_text_area_changed(self) -> None:
        self._keep()

    def action_add(self, name: str) -> None:
        """It goes into the body, where it can be read and cut."""

        async def add() -> None:
            client, field = self._window.client, self._body_field
            extras = PullExtras(cost=name == "cost", transcript=name == "transcript")
            request = GetPullDraftRequest(worktree_id=self._work.id, extras=extras)
            try:
                text = literal((await client.call(client.pulls.GetPullDraft, request)).extras_text)
            except TrussError as error:
                self._tell(error.message, "red")
                return
            if not text:
                self._tell(f"It has no {name} to add.", "yellow")
            elif text not in field.text:
                field.insert(f"\n\n{text}", field.document.end, maintain_selection_offset=False)

        self.run_worker(add())

    def action_submit(self) -> None:
        if self._busy:
            return
        now = self._window.store.worktrees.get(self._work.id, self._work)
        if not self._title_field.value.strip():
            self._tell("Give it a title.", "red")
        elif has_open_pull(now) and not self._is_open:
            self._tell(f"{now.pull.label} has been opened meanwhile. Open this again: your text is kept.", "red")
        else:
            self._busy = True
            self._tell("Pushing. It goes on if you leave.", FAINT)
            self.run_worker(self._submit())

    async def _submit(self) -> None:
        """Of one that is open, only what was edited is sent, so that an edit on the forge is not undone."""
        title, body, as_draft = self._title_field.value, self._body_field.text, self._as_draft.value
        try:
            pull = await Worktree(self._window.client, self._work).open_pull(
                self._work.verification.commit,
                title="" if self._is_open and title == self._first[0] else title,
                body=None if self._is_open and body == self._first[1] else body,
                draft=None if self._is_open and as_draft == self._draft.pull.draft else as_draft,
            )
        except TrussError as error:
            self._tell(error.message.partition("\n")[0], "red")  # The rest is advice for the command line.
            self._busy = False
            return
        for key in self._keys:
            self._window.drafts.pop(key, None)
        self.dismiss(pull)

    def _keep(self) -> None:
        typed = self._title_field.value, self._body_field.text
        for key, text, first in zip(self._keys, typed, self._first, strict=True):
            if text == first:
                self._window.drafts.pop(key, None)
            else:
                self._window.drafts[key] = text

    def _tell(self, text: str, style: str) -> None:
        self._note.update(Text(literal(text), style))
