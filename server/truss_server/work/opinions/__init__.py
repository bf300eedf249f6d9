"""Second opinions: another agent reviews a worktree's commit, or compares a race's attempts, and decides nothing."""
