"""The variables that a project gets from direnv and mise, which otherwise act only in an interactive shell."""
