"""Previews: dev servers, offered ports and a folder's own files."""
