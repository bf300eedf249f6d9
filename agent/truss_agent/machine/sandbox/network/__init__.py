"""The way out of a sandbox at the level `network`."""
