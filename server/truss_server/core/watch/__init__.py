"""Fanning committed changes out to clients."""
