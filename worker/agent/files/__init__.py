"""Shared files and linked messages in a turn: taking them in, showing them to the model, and its tools."""
