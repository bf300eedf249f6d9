"""Truss as an ACP agent, for editors."""
