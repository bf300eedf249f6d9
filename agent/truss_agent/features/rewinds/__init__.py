"""A host's part in a rewind: a chat's processes, its files and its worktree's branch."""
