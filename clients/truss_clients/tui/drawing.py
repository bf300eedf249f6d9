"""Outside text as things that Rich draws. Nothing in it is ever read as markup or as an escape."""

from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text

from truss_clients.lines import Line, Tone
from truss_clients.literal import literal, literal_line

FAINT = "bright_black"
STYLES: dict[Tone, str] = {
    "plain": "",
    "dim": FAINT,
    "strong": "bold",
    "good": "green",
    "warning": "yellow",
    "bad": "red",
}

# HTML and entities stay as they were written: an entity could spell a character that `literal` would have shown.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("entity")
_MOST_HIGHLIGHTED_LINES = 300


def label(text: str, style: str = "") -> Text:
    return Text(literal_line(text), style, no_wrap=True, overflow="ellipsis")


def row(*parts: str | Text | tuple[str, str]) -> Text:
    """One line, of parts with a space between. Empty ones are left out."""
    texts = (
        part if isinstance(part, Text) else label(part) if isinstance(part, str) else label(*part) for part in parts
    )
    return Text(" ", no_wrap=True, overflow="ellipsis").join(filter(None, texts))


def lines(harmless: Iterable[Line]) -> Text:
    return Text("\n", overflow="fold").join(Text(text, STYLES[tone]) for text, tone in harmless)


def patch_lines(hunks: str) -> Iterator[Line]:
    tones: dict[str, Tone] = {"+": "good", "-": "bad", "@": "dim"}
    for line in literal(hunks).removesuffix("\n").split("\n") if hunks else ():
        yield line.removesuffix("\r"), tones.get(line[:1], "plain")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        language = self.lexer_name if code.count("\n") < _MOST_HIGHLIGHTED_LINES else "text"
        yield Padding(Syntax(code, language, theme="ansi_dark", word_wrap=True), (0, 0, 0, 2))


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.text.plain, "bold magenta")


class Prose(Markdown):
    """Links show where they lead."""

    elements = Markdown.elements | {"fence": _Code, "code_block": _Code, "heading_open": _Heading}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(literal(text))
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "image":  # or only its description would show
                    child.type, child.content = "text", f"![{child.content}]({child.attrs.get('src', '')})"
                    child.children = None


def blocks(text: str) -> list[str]:
    """Cut at blank lines into parts that can be drawn alone, so that of a growing text only the last is drawn again."""
    parts: list[list[str]] = [[]]
    fence, after_blank = "", False
    for line in text.split("\n"):
        if after_blank and line[:1].strip():
            parts.append([])
        parts[-1].append(line)
        start = line.lstrip()
        if start.startswith(("```", "~~~")):
            marks = start[: len(start) - len(start.lstrip(start[0]))]
            if not fence:
                fence = marks if "`" not in start[len(marks) :] else ""
            elif marks.startswith(fence) and marks == start.rstrip():
                fence = ""
        after_blank = not fence and not start
    return ["\n".join(part) for part in parts]
