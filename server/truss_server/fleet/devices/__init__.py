"""Sign-in links, and the tokens of people and their devices."""
