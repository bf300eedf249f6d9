"""Sessions, and all that happens in one."""
