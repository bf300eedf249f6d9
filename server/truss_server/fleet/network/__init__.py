"""How other machines reach the hub."""
