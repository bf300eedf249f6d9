"""Hermes, which runs through the ACP adapter."""
