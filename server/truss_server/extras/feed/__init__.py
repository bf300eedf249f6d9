"""The inbox, and sharing from it."""
