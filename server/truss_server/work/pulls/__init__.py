"""A worktree's way through its forge: its pushes, its pull request, and what that brings back."""
