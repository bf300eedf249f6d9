"""mm's manual says the same in English and in French, and names what the program has."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from markdown_it import MarkdownIt

from truss_mm.config import Settings, load_config
from truss_mm.terminal.repl import TERMINAL_COMMANDS

DOCS = Path(__file__).parents[2] / "docs"
ENGLISH, FRENCH = DOCS / "mm.md", DOCS / "fr" / "mm.md"
NUMBER = re.compile(r"\d+(?:[, ]\d{3}\b|\.\d+)*")


def tokens_of(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def sections_of(text):
    """For each: its level, and all in it that a translation leaves as it is."""
    sections = []
    for token in tokens_of(text):
        if token.type == "heading_open":
            sections.append((token.tag, Counter()))
        facts = sections[-1][1]
        if token.type in ("fence", "paragraph_open", "tr_open"):
            facts[token.type, token.content] += 1
        for child in token.children or ():
            if child.type == "code_inline":
                facts["code", child.content] += 1
            elif child.type == "text":
                facts.update(("number", re.sub("[, ]", "", each)) for each in NUMBER.findall(child.content))
    return sections


def first_column(heading):
    section = ENGLISH.read_text().partition(f"### {heading}\n")[2].partition("\n### ")[0]
    cells = (line.split("|")[1] for line in section.splitlines() if line.startswith("| `"))
    return {name.split()[0] for cell in cells for name in re.findall("`(.+?)`", cell)}


def test_both_languages_have_the_same_sections_commands_settings_and_figures():
    assert sections_of(FRENCH.read_text()) == sections_of(ENGLISH.read_text())


@pytest.mark.parametrize(
    ("old", "new"),
    [("`maxSteps`", "`maxStep`"), ("| 600 |", "| 60 |"), ("### Outils\n", ""), ("mm --yes <", "mm <")],
)
def test_a_difference_is_noticed(old, new):
    assert sections_of(FRENCH.read_text().replace(old, new)) != sections_of(FRENCH.read_text())


def test_it_names_every_setting_command_and_flag():
    usage = subprocess.run([Path(sys.executable).with_name("mm"), "--help"], capture_output=True, text=True, check=True)
    assert first_column("Settings") == {field.encode_name for field in msgspec.structs.fields(Settings)}
    assert first_column("Commands in a chat") == {f"/{name}" for name in TERMINAL_COMMANDS}
    assert first_column("Command line") == {"CONFIG", *re.findall(r"--[a-z-]+", usage.stdout)}


def test_its_settings_files_are_read(tmp_path):
    providers = []
    for example in (token.content for token in tokens_of(ENGLISH.read_text()) if token.info == "yaml"):
        (tmp_path / "agent.yaml").write_text(example)
        providers.append(load_config(tmp_path / "agent.yaml", tmp_path).settings.provider)
    assert providers == ["ollama", "openai"]
