"""`trussctl`."""
