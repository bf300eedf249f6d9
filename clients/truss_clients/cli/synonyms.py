"""The screens' words, and the commands' for the same things. Either may be typed."""

_SYNONYMS = {"chat": "session", "card": "task", "board": "task", "inbox": "feed", "worktree": "worktree"}


def command_word(typed: str) -> str:
    return _SYNONYMS.get(typed.lower().removesuffix("s"), typed.lower())
