"""The moonbus command."""
