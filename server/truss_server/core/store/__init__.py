"""SQLite: one writer that commits in groups, and readers that each see one revision."""
