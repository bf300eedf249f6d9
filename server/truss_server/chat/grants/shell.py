"""Reads a shell command line as the simple commands that it runs, or declines to.

Only what is known to be inert is accepted: plain and quoted words, joined by `&&`, `||`, `|`, `;` or a new line.
Anything else (a substitution, a variable, a redirection to a file, a loop) might do more than its words say.
"""

import functools
import itertools
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_LENGTH = 4096

_JOINS = {"program", "list", "pipeline", "redirected_statement"}
_OPERATORS = {"&&", "||", "|", ";"}
_WORDS = {"command_name", "word", "number", "concatenation", "raw_string", "string"}
_HARMLESS_REDIRECTION = re.compile(rb"2>&1|[12]?> ?/dev/null")
# The grammar and real shells disagree about escapes and unusual white space, so neither is accepted.
_DOUBTFUL = re.compile(r"[^\S \t\n]|[\x00-\x08\x0e-\x1f\x7f\ufeff]")
_SINGLE_QUOTED = r"'[^']*'"
_DOUBLE_QUOTED = r'"[^"$`\\!]*"'
_QUOTED = re.compile(f"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}")
_PLAIN_WORD = re.compile(rf"(?:{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}|[\w@%+=:,./^*?~-])+")
# Words that shells treat as syntax although the grammar reads them as a command's name.
_KEYWORDS = {"time", "coproc", "select", "function", "do", "done", "then", "else", "elif", "fi", "esac", "in"}


class Word(NamedTuple):
    # Without its quotes, unless it `expands`: then as it was written.
    text: str
    # It has an unquoted wildcard or `~`.
    expands: bool

    def __str__(self) -> str:
        return self.text if self.expands else shlex.quote(self.text)


Command = tuple[Word, ...]


class _Unsure(Exception):
    pass


def simple_commands(line: str) -> list[Command] | None:
    """None unless these are all that the line can run."""
    if len(line) > MAX_LENGTH or _DOUBTFUL.search(line):
        return None
    source = line.encode()
    root = _parser().parse(source).root_node
    try:
        if root.has_error or source[: root.start_byte].strip() or source[root.end_byte :].strip():
            raise _Unsure
        return list(_commands(root, source)) or None
    except (_Unsure, RecursionError):
        return None


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _commands(node: Node, source: bytes) -> Iterator[Command]:
    if node.type == "command":
        words = tuple(_word(child, source) for child in _spaced(node, source, rb"[ \t]+"))
        if words[0].expands or words[0].text in _KEYWORDS or "=" in words[0].text:
            raise _Unsure
        yield words
    elif node.type in _JOINS:
        between = rb"[ \t]+" if node.type == "redirected_statement" else rb"[ \t\n]*"
        for child in _spaced(node, source, between):
            yield from _commands(child, source)
    elif node.type == "file_redirect":
        if not _HARMLESS_REDIRECTION.fullmatch(source[node.start_byte : node.end_byte]):
            raise _Unsure
    elif node.type not in _OPERATORS:
        raise _Unsure


def _spaced(node: Node, source: bytes, between: bytes) -> list[Node]:
    """Its children, if the parser skipped nothing but this between them."""
    children = node.children
    for left, right in itertools.pairwise(children):
        if not re.fullmatch(between, source[left.end_byte : right.start_byte]):
            raise _Unsure
    if children and source[node.start_byte : children[0].start_byte].strip():
        raise _Unsure
    if children and source[children[-1].end_byte : node.end_byte].strip():
        raise _Unsure
    return children


def _word(node: Node, source: bytes) -> Word:
    written = source[node.start_byte : node.end_byte].decode()
    if node.type not in _WORDS or not _PLAIN_WORD.fullmatch(written):
        raise _Unsure
    if re.search(r"[*?~]", _QUOTED.sub("", written)):
        return Word(written, expands=True)
    return Word(shlex.split(written)[0], expands=False)
