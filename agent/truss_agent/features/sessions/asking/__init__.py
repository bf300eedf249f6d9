"""What an agent asks for beyond its sandbox: a path, a socket or a push."""
