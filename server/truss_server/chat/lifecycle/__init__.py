"""Starting, changing, forking, closing and deleting a session, with all that is in it."""
