"""How this machine is doing."""
