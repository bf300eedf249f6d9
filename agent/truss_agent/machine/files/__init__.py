"""Paths and files, as every feature names, checks and writes them."""
