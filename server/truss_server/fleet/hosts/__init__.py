"""Nodes: their links, what goes down to them, and what comes up."""
