"""Which harnesses this host has, and how each is started."""
