"""What the hub can do without. Nothing below knows of these."""
