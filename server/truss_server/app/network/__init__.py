"""Listening beyond this machine."""
