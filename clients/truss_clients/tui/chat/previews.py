"""The previews of one chat's worktree or checkout, with the log of the one that is chosen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.previews import Preview, previews_in, state_word
from truss_clients.tui.drawing import FAINT, lines, row
from truss_clients.tui.parts import Pager, RowList
from truss_clients.tui.view import View

_REFRESH_SECONDS = 1
# Asking what is declared and offered makes the host search, so that is done less often.
_REFRESHES_A_LIST = 10
_LOG_LINES = 500
_SHOWN_PROBLEMS = 10
_COLOURS = {pb.PREVIEW_STATE_RUNNING: "green", pb.PREVIEW_STATE_STARTING: "yellow", pb.PREVIEW_STATE_EXITED: "red"}
_HOW_TO_DECLARE = "No preview is declared here. Add [preview.web] with a command to truss.toml."


class Previews(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "open", "Start, and get a link"),
        Binding("r", "open(True)", "Restart"),
        Binding("x", "stop", "Stop"),
    ]

    def __init__(self, work_id: str) -> None:
        super().__init__()
        self.rows, self.pager = RowList[pb.Preview](), Pager()
        self._summary = Static(classes="summary")
        self._place = pb.PreviewPlace(work_id=work_id)
        self._listed = pb.ListPreviewsResponse()
        self._refreshes = 0
        # By preview: the latest that was asked for.
        self._links: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self._summary
        yield self.pager

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self.reload)

    def on_option_list_option_highlighted(self) -> None:
        self.reload()

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    async def load(self) -> None:
        try:
            await self._draw()
        except TrussError as error:
            self._summary.update(lines([(literal(error.message), "bad")]))

    def action_open(self, restart: bool = False) -> None:
        async def start(name: str) -> None:
            preview = await Preview.start(self.client, self._place, name, restart=restart)
            self.reload()
            link = self._links[preview.row.id] = await (await preview.wait()).link()
            self.app.copy_to_clipboard(link)
            self.reload()

        if chosen := self.rows.current:
            self.attempt(lambda: start(chosen.name), only="start")

    def action_stop(self) -> None:
        async def stop(chosen: pb.Preview) -> None:
            if not chosen.HasField("start_time"):
                raise TrussError(Reason.INVALID, f"{chosen.name} has not been started.")
            self.workers.cancel_group(self, "start")
            await Preview(self.client, chosen).stop()
            self._links.pop(chosen.id, None)
            self._refreshes = 0
            self.reload()

        if chosen := self.rows.current:
            self.attempt(lambda: stop(chosen))

    async def _draw(self) -> None:
        if self._refreshes % _REFRESHES_A_LIST == 0:
            self._listed = await previews_in(self.client, self._place)
        self._refreshes += 1
        fresh = {each.id: each for each in (await previews_in(self.client, None)).previews}
        previews = [fresh.get(each.id, each) for each in self._listed.previews]
        widest = max((len(each.name) for each in previews), default=0)
        self.rows.show(
            ((each.id, row(each.name.ljust(widest), _state(each), (each.command, FAINT)), each) for each in previews),
            _HOW_TO_DECLARE,
        )
        summary: list[Line] = [(literal(self._listed.problem), "warning")]
        log: list[Line] = []
        if (chosen := self.rows.current) and chosen.id in fresh:
            summary.append((literal_line(chosen.why), "dim"))
            if link := self._links.get(chosen.id):
                summary += [("This link works once, and is on the clipboard:", "dim"), (literal_line(link), "strong")]
            log = await _log_and_problems(Preview(self.client, chosen))
        self._summary.update(lines([line for line in summary if line[0]]))
        if log != self.pager.lines:
            was_at_end = self.pager.is_vertical_scroll_end
            self.pager.show(log)
            if was_at_end:
                self.pager.scroll_end(animate=False)


def _state(preview: pb.Preview) -> tuple[str, str]:
    return state_word(preview).ljust(len("starting")), _COLOURS.get(preview.state, FAINT)


async def _log_and_problems(preview: Preview) -> list[Line]:
    text = await preview.log(_LOG_LINES) if preview.row.terminal_id else ""
    shown: list[Line] = [(literal(line), "plain") for line in text.splitlines()]
    if problems := await preview.problems() if preview.row.problem_count else []:
        shown += [("", "plain"), ("In its page", "strong")]
        for problem in problems[-_SHOWN_PROBLEMS:]:
            first_line = problem.text.partition("\n")[0]
            shown.append((literal_line(f"{problem.page}  {first_line}"), "bad"))
    return shown
