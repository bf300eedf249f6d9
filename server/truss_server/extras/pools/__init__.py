"""Nodes that a scheduler starts, one for each lease."""
