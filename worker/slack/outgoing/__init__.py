"""The sending side: Markdown to messages, and the transports that carry them."""
