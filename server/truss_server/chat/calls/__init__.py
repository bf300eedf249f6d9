"""What the model tap recorded."""
