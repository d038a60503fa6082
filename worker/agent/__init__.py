"""The LLM agent: its loop, models, history and tools."""
