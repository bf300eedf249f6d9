"""The browser's colours. Text is styled with ANSI names, which these map to them."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

# Light, then dark, as in the browser's theme.css.
_COLORS = {
    "pane": ("#fafafd", "#15161e"),
    "side": ("#f3f4f9", "#101118"),
    "raised": ("#e9eaf2", "#1e2030"),
    "text": ("#1c1e2e", "#e9e9f4"),
    "faint": ("#585f85", "#8892bf"),
    "cyan": ("#086178", "#8be9fd"),
    "blue": ("#2450c4", "#8fb0ff"),
    "purple": ("#6634c9", "#bd93f9"),
    "orange": ("#8f4500", "#ffb86c"),
    "red": ("#b51f27", "#ff7b7b"),
    "green": ("#0e6635", "#69e09a"),
}


def ui_theme(*, dark: bool) -> Theme:
    color = {name: pair[dark] for name, pair in _COLORS.items()}
    selected = "#363a55" if dark else "#dcd6f0"
    return Theme(
        name="truss-dark" if dark else "truss-light",
        dark=dark,
        primary=color["purple"],
        secondary=color["cyan"],
        accent=color["purple"],
        success=color["green"],
        warning=color["orange"],
        error=color["red"],
        foreground=color["text"],
        background=color["pane"],
        surface=color["side"],
        panel=color["raised"],
        variables={
            "faint": color["faint"],
            "footer-background": color["side"],
            "block-cursor-background": selected,
            "block-cursor-foreground": color["text"],
            "block-cursor-blurred-background": color["raised"],
            "scrollbar": selected,
            "scrollbar-background": color["pane"],
        },
    )


def ansi_theme(*, dark: bool) -> TerminalTheme:
    rgb = {name: Color.parse(pair[dark]).rgb for name, pair in _COLORS.items()}
    normal = [rgb[name] for name in ("raised", "red", "green", "orange", "blue", "purple", "cyan", "text")]
    return TerminalTheme(rgb["pane"], rgb["text"], normal, [rgb["faint"], *normal[1:]])
