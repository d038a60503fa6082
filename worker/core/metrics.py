"""Every Prometheus metric. Label values come from our code or the handler files, never from events."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 30, 120, 600)

# The bus
PUBLISHED = Counter("moonbus_events_published", "Events offered to the bus.", ["outcome"])
HANDLED = Counter("moonbus_events_handled", "Events that this worker finished.")
VANISHED = Counter("moonbus_events_vanished", "Events that were deleted from the stream by hand.")
BACKLOG = Gauge("moonbus_backlog_events", "Events in Redis that are not finished, as last seen.")
IN_FLIGHT = Gauge("moonbus_runs_in_flight", "Slots of this worker in use.")
RUNS = Counter("moonbus_runs", "Attempts at runs, by how they ended.", ["outcome"])
RUN_SECONDS = Histogram("moonbus_run_seconds", "Duration of an attempt at a run.", buckets=SECONDS)
TAKEOVERS = Counter("moonbus_takeovers", "Events taken over after their lease ran out.")
DEAD_LETTERS = Counter("moonbus_dead_letters", "Dead letters that this worker made.")

# Lua
LUA_STOPPED = Counter("moonbus_lua_stopped", "Lua calls that a limit ended.", ["limit"])

# Models
MODEL_REQUESTS = Counter("moonbus_model_requests", "Requests to models.", ["provider", "outcome"])
MODEL_SECONDS = Histogram("moonbus_model_seconds", "Duration of a request.", ["provider"], buckets=SECONDS)
MODEL_TOKENS = Counter("moonbus_model_tokens", "Tokens that models reported.", ["provider", "direction"])

# The agent
TURNS = Counter("moonbus_agent_turns", "Turns, by stop reason or failure code.", ["outcome"])
TOOL_CALLS = Counter("moonbus_tool_calls", "Tool calls, by how they ended.", ["tool", "outcome"])
TOOL_SECONDS = Histogram("moonbus_tool_seconds", "Duration of a tool call.", ["tool"], buckets=SECONDS)
COMPACTIONS = Counter("moonbus_compactions", "Attempts to summarise a conversation.", ["outcome"])
HOOK_FAILURES = Counter("moonbus_hook_failures", "Hooks and filters that failed.", ["kind"])

# The gateway
DELIVERIES = Counter("moonbus_deliveries", "What senders brought to the gateway.", ["source", "outcome"])

# Slack, outgoing
SLACK_CALLS = Counter("moonbus_slack_calls", "Calls to Slack, by how they ended.", ["outcome"])
APPROVALS = Counter("moonbus_approvals", "Requests for approval, by how they ended.", ["outcome"])
