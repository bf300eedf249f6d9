"""Tapped requests and responses: the node measures and packs them, and the hub unpacks and shows them."""
