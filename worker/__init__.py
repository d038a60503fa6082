"""moonbus: an event-bus worker for chat-ops bots."""
