"""A seeded campaign of faults against a real hub and node: `make chaos` and `make soak`."""
