from truss_api.v1.session_pb2 import Session
from truss_api.v1.todo_pb2 import Todo
from truss_server.core.store.hooks import Hook
from truss_server.core.store.transaction import Transaction

# By an agent, with its session, which is empty for an outside one.
todo_filed = Hook[Transaction, [Todo, Session], None]()
