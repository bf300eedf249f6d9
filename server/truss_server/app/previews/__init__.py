"""The way from a browser to a preview: origins, sign-in and the proxy."""
