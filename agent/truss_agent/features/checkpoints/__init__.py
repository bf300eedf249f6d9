"""Snapshots of a checkout round each turn, and going back to one."""
