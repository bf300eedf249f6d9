"""Standing answers."""
