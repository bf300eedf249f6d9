"""The work that the board gives a host: branches, worktrees, checks and merges."""
