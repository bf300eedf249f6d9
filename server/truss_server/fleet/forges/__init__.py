"""The forges that hosts can tell from a remote's URL."""
