"""What the hub decides of each chat's sandbox."""
