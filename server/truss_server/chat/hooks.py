"""What chats ask of the layers above, and tell them."""

from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.session_pb2 import Session
from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Reader, Transaction

# The whole id of the card whose id starts so. It raises if there is not just one.
find_task_id = Hook[Reader, [str], str]()
# The id of the card that this card is an attempt at, or nothing.
race_of = Hook[Reader, [str], str]()
# Whether there is a card with this id that is not over.
is_open_card = Hook[Reader, [str], bool]()
# The id of the worktree that this names: by its own id, its card's or that of a chat in it. It raises if there is none.
find_worktree_id = Hook[Reader, [str], str]()
# The host that merges the worktree with this id, and the project's checkout there.
checkout_of_worktree = Hook[Reader, [str], tuple[str, str]]()
# Whether an agent can work in the worktree with this id now. Once it can, the waiting prompts are sent.
takes_prompts = Hook[Reader, [str], bool]()
# It raises if the session with this id may take no prompt.
check_prompt = Hook[Reader, [str], None]()
# Which spent budget keeps the session from starting a turn, as a sentence, or nothing.
spent_budget = Hook[Reader, [Session], str]()
todo_change_answered = Hook[Transaction, [Approval], None]()
session_imported = Hook[Transaction, [Session], None]()
# It raises if the worktree with this id is in no state to have a chat rewound.
check_rewind = Hook[Reader, [str], None]()
# Commits of the worktree with this id that are known to be on a remote.
pushed_commits = Hook[Reader, [str], list[str]]()
# The session with this id takes up another conversation, which has cost this. Gives the same of the one it leaves.
swap_total = Hook[Transaction, [str, float | None], float | None]()
# A rewind or a return has been done or refused, and whether a prompt comes next.
rewind_ended = Hook[Transaction, [Session, bool], None]()
# Its row is still there.
session_deleting = Hook[Transaction, [Session], None]()
