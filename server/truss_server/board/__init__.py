"""The board: cards, leases, evidence and merges."""
