"""What a node does for its hub, a folder a subject."""
