"""This machine as one of a hub's hosts: joining, running as a service, and being reached."""
