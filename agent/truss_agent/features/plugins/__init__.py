"""Adding and enabling plugins, and serving their panels."""
