"""Word of new entries, by Web Push and Apprise."""
