"""What worktrees ask of the board."""

from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Transaction

# Given a card's id, the review, whether to merge the target in, and who asks: runs that card again.
send_card_back = Hook[Transaction, [str, str, bool, str], None]()
