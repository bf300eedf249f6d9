"""Carrying out the hub's commands: turns, approvals and imports."""
