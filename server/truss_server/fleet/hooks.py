"""What the fleet tells the layers above."""

from truss_api.v1.project_pb2 import Project
from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.moves import Move

# With its id, and a sentence for the turns and cards that it ends. A host that is removed is revoked first.
host_revoked = Hook[Transaction, [str, str], None]()
host_removed = Hook[Transaction, [str, str], None]()
# A host may now run more cards.
capacity_changed = Hook[Transaction, [], object]()
# With who decided it.
trust_decided = Hook[Transaction, [Project, str], None]()
# With its id. The level of its chats may have changed.
project_level_changed = Hook[Transaction, [str], None]()
host_level_changed = Hook[Transaction, [str], None]()
# With the id of the session that it was opened for, which may be gone.
terminal_ended = Hook[Transaction, [str], None]()
project_moved = Hook[Transaction, [Move], None]()
# With a host's id and a folder there, in which a person is about to save a file, use git or restore a checkpoint.
folder_edited = Hook[Transaction, [str, str], None]()
