"""Permissions and questions."""
