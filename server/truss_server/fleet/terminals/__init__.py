"""Terminals, as their nodes report them."""
