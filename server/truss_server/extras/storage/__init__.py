"""The database as a whole: its size, backups and pruning."""
