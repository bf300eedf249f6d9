"""The tools that Truss gives to agents: an MCP server that is a thin layer on the gRPC API."""
