"""SQLite: one writer that commits in groups, and readers that see snapshots."""
