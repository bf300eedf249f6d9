"""Trains: worktrees that are checked together on the fresh target, and land together."""
