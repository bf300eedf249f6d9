"""Named arrangements of the browser's windows."""
