"""Running git, and what the API shows of a checkout."""
