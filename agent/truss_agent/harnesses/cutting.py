"""The beginning of a chat's JSON-lines file, saved apart for its harness to copy. The original is only read."""

from collections.abc import Callable, Iterator
from pathlib import Path

from truss_agent.harnesses.adapter import ConversationLost, Json, Launch
from truss_agent.harnesses.records import parse_records
from truss_agent.machine.files.unlinked import open_unlinked

# Each record with its line, which is passed on byte for byte.
Lines = Iterator[tuple[Json, bytes]]


def save_cut(launch: Launch, chat: Path | None, cut: Callable[[Lines, str], list[bytes] | None]) -> Path:
    """`cut` is given the chat and `launch.fork_cut`, and gives None if that is not in it. This blocks."""
    title = launch.entry.title or launch.entry.name
    # The agent can make links where its chats are kept, and will read what is saved.
    if not chat or launch.is_hidden(chat := chat.resolve()):
        raise ConversationLost(f"{title} no longer has the chat {launch.fork_native_id}.")
    saved = launch.scratch / "earlier.jsonl"
    try:
        with open(chat, "rb", opener=open_unlinked) as file:
            lines = ((record, line) for line in file for record in parse_records([line], chat, []))
            if not (kept := cut(lines, launch.fork_cut)):
                raise ConversationLost(f"{title}'s own record of the chat no longer has that turn.")
        saved.write_bytes(b"".join(kept))
    except OSError as error:
        raise ConversationLost(f"{title}'s own record of the chat cannot be copied: {error}") from error
    return saved
