"""The sensor network, and its store."""
