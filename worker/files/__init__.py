"""The files that people share: downloaded, decoded in another process, and kept for a while in Redis."""
