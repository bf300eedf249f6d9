"""Tokens, sign-in, and who may call what."""
