"""A whole session as a file."""
