"""Noting what the operator has read and seen of a worktree. `read_marks.py` stores it."""
