"""Puts the hub together: start-up, the list of services, the fold of node events and the web server."""
