"""The ways in which a node touches its machine: processes, git and the spool."""
