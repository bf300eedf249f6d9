"""The model tap: a reverse proxy between a harness and its provider, which records each call."""
