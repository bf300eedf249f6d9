"""What the hub serves to a machine that is to become a host."""
