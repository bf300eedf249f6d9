"""What worktrees ask of the board."""

from truss_api.sandbox import Level
from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Reader, Transaction

# Given a card's id, the review, whether to merge the target in, and who asks: runs that card again.
send_card_back = Hook[Transaction, [str, str, bool, str], None]()
# The level that was chosen for the last run of the card with this id, if one was.
level_of_run = Hook[Reader, [str], Level]()
# What the card with this id is to achieve, as its agent was told. Empty if there is no such card.
goal_of_card = Hook[Reader, [str], str]()
# The comparison of the race of the card with this id has changed.
comparison_changed = Hook[Transaction, [str], None]()
# The card with this id has not been run, and what it stands on has changed.
card_restacked = Hook[Transaction, [str], None]()
# The ids of the unmerged cards that the card with this id waits for.
awaited_cards = Hook[Reader, [str], list[str]]()
# The ids of the cards that must be merged before the one with this id can run.
dependencies_of = Hook[Reader, [str], list[str]]()
