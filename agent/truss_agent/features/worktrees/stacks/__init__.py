"""Worktrees that stand on another's branch."""
