"""Starting programs, reading them, and ending all that they started."""
