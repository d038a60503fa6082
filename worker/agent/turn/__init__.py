"""One turn: its request, its plan, and the loop of model steps and tool calls."""
