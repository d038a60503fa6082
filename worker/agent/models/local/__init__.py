"""`local:` models: llama.cpp in a child process, which also downloads and converts what it serves."""

CONTEXT_TOKENS = 8192
