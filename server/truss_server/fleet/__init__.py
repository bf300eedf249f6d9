"""Machines, and what is on them."""
