"""Worktrees that stand on others: putting one there, and keeping it there. `work/stacking.py` has their rules."""
