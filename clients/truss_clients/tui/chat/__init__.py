"""One chat in the terminal UI."""
