"""The pull requests of this host's worktrees: opening them, and following them."""
