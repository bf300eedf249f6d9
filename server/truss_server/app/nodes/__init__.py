"""A node's link, and what its events do to every subject."""
