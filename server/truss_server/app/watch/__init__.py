"""The Watch stream, over every table that a client can follow."""
