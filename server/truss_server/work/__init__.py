"""Worktrees: one way to check, review and land, whoever did the work."""
