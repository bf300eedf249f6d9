from truss_api.v1 import watch_pb2
from truss_api.v1.layout_pb2 import Layout
from truss_server.core.store.table import Table, followed_as

LAYOUTS = Table[Layout](
    "layouts", "layout", Layout.FromString, lambda layout: {"name": layout.name}, followed_as(watch_pb2.TOPIC_LAYOUTS)
)
