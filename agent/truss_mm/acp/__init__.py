"""The front end for Truss and editors: the Agent Client Protocol on stdio."""
