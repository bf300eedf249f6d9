"""How tests are written and found, with a module for each language."""
