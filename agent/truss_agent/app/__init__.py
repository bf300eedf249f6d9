"""Puts the node together: its link to the hub, and the list of services."""
