"""The front end for a person at a terminal."""
