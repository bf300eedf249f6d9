"""The dev servers that nodes run: their rows, their places and their pages' problems."""
