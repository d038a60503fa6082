"""Conversations: how they are stored, and how they are fitted to a model."""
