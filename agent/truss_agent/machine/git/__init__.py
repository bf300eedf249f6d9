"""Running git, and the one owner of each checkout."""
