"""Keeping cards in step with a harness's own board."""
