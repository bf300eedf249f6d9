"""A worktree's review, and what a card's shares with it."""
