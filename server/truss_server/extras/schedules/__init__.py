"""Cards by the clock."""
