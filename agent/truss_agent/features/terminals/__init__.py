"""Real terminals, which live here so that they outlast the hub."""
