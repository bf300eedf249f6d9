"""The HTTP side: the UI's files and the gRPC-Web bridge."""
