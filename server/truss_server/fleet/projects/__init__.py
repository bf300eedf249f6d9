"""Groups of sessions."""
