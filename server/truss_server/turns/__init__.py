"""Prompts and their queue."""
