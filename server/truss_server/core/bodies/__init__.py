"""Large content, stored once."""
