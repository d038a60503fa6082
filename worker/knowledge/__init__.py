"""Indexing and search of runbooks."""
