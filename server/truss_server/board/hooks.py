"""What the board asks of the extras, and tells them."""

from datetime import datetime

from truss_api.v1.pool_pb2 import Pool
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import Task
from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Reader, Transaction

# By its id alone.
get_pool = Hook[Reader, [str], Pool | None]()
# By its name or id. It raises if there is none.
find_pool = Hook[Reader, [str], Pool]()
# Given a pool's id and a card's, the id of a new host for that card's lease.
order_runner = Hook[Transaction, [str, str], str]()
# What to say on a card of this project while it waits to be claimed on a harness's own board.
claim_awaited = Hook[Reader, [str], str]()
# What the card with this id has cost, if that is known.
cost_of = Hook[Reader, [str], float | None]()
# When the last of its provider's limits that are used up is lifted, if that is known.
limit_reset_time = Hook[Reader, [Session], datetime | None]()
card_deleted = Hook[Transaction, [Task], None]()
