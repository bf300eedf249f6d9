"""The hub: it decides and stores, and never touches a project's files or starts a harness."""
