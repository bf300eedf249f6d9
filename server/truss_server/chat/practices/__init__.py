"""The global TRUSS.md, and what each session was told."""
