"""What each host can run."""
