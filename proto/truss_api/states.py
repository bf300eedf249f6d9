"""Which states are final. An enum value from a newer peer counts as final, so nothing waits on it for ever."""

from truss_api.v1 import approval_pb2, item_pb2, turn_pb2

OPEN_ITEM_STATUSES = frozenset({item_pb2.ITEM_STATUS_PENDING, item_pb2.ITEM_STATUS_RUNNING})
UNFINISHED_TURN_STATES = frozenset({turn_pb2.TURN_STATE_QUEUED, turn_pb2.TURN_STATE_SENT, turn_pb2.TURN_STATE_RUNNING})
ALLOWING_OPTION_KINDS = frozenset({approval_pb2.OPTION_KIND_ALLOW_ONCE, approval_pb2.OPTION_KIND_ALLOW_ALWAYS})
