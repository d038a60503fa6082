"""Every Prometheus metric. Label values come from our code or the handler files, never from events."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from worker.core.telemetry.tallies import Durations, Outcomes, Total

disable_created_metrics()  # type: ignore[no-untyped-call]

SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 600)

# Read from Redis at each scrape, so every process of a namespace reports the same values.
REDIS_UP = Gauge("moonbus_redis_up", "Whether Redis answered this scrape. If not, what it tells is NaN.")
BACKLOG = Gauge("moonbus_backlog_events", "Events in Redis that are not finished.")
BACKLOG_LIMIT = Gauge("moonbus_backlog_limit_events", "The backlog at which events are refused.")
QUEUED = Gauge("moonbus_queued_events", "The backlog, by what each event waits for.", ["state"])
BY_CLASS = Gauge("moonbus_class_events", "Events that are ready or running, by class.", ["class", "state"])
OLDEST_BY_CLASS = Gauge(
    "moonbus_class_oldest_waiting_seconds", "The longest wait for a worker, by class.", ["class"]
)
OLDEST_WAITING = Gauge("moonbus_oldest_waiting_seconds", "The longest that an event now waits for a worker.")
OLDEST_RUNNING = Gauge(
    "moonbus_oldest_running_seconds", "How long the oldest running event has had its turn."
)
TIMERS = Gauge("moonbus_timers", "Parked runs, delayed events and retries that wait for their time.")
DEAD_WAITING = Gauge("moonbus_dead_letters_waiting", "Dead letters that nobody has retried or dropped.")
WORKERS = Gauge("moonbus_workers", "Workers that are alive.")

# Any process
LOOP_LAG = Histogram("moonbus_event_loop_lag_seconds", "How late a timer of the loop fired.", buckets=SECONDS)

# The bus
PUBLISHED = Counter("moonbus_events_published", "Events offered to the bus.", ["outcome"])
HANDLED = Counter("moonbus_events_handled", "Events that this worker finished.")
VANISHED = Counter("moonbus_events_vanished", "Events that were deleted from the stream by hand.")
QUEUE_DELAY = Durations("moonbus_queue_delay_seconds", "How long an event waited for a worker.", SECONDS)
SLOTS = Gauge("moonbus_slots", "How many runs this worker may have in flight.")
IN_FLIGHT = Gauge("moonbus_runs_in_flight", "Slots of this worker in use.")
RUNS = Outcomes(
    "moonbus_runs",
    "Attempts at runs, by how they ended.",
    ("done", "stop", "parked", "interrupted", "dead", "cancelled"),
)
RUN_SECONDS = Durations("moonbus_run_seconds", "Duration of an attempt at a run.", SECONDS)
TAKEOVERS = Counter("moonbus_takeovers", "Events taken over after their lease ran out.")
DEAD_LETTERS = Counter("moonbus_dead_letters", "Dead letters that this worker made.")

# Lua
MUTEX_HELD = Total("moonbus_lua_mutex_held_seconds", "Processor time spent in Lua, under the mutex.")
MUTEX_WAIT = Counter("moonbus_lua_mutex_wait_seconds", "Time that runs were kept from entering Lua.")
LUA_MEMORY = Gauge("moonbus_lua_memory_bytes", "What the current Lua state holds, garbage included.")
LUA_STOPPED = Counter("moonbus_lua_stopped", "Lua calls that a limit ended.", ["limit"])

# Models
MODEL_REQUESTS = Counter("moonbus_model_requests", "Requests to models.", ["provider", "outcome"])
MODEL_SECONDS = Histogram("moonbus_model_seconds", "Duration of a request.", ["provider"], buckets=SECONDS)
MODEL_TOKENS = Counter("moonbus_model_tokens", "Tokens that models reported.", ["provider", "direction"])
MODEL_WAITS = Counter("moonbus_model_waits", "Steps that had to wait for a model.", ["reason"])

# The agent
TURNS = Counter("moonbus_agent_turns", "Turns, by stop reason or failure code.", ["outcome"])
STEERED = Counter("moonbus_steered_messages", "Messages that a turn took in while it ran.")
TOOL_CALLS = Counter("moonbus_tool_calls", "Tool calls, by how they ended.", ["tool", "outcome"])
TOOL_SECONDS = Histogram("moonbus_tool_seconds", "Duration of a tool call.", ["tool"], buckets=SECONDS)
COMPACTIONS = Counter("moonbus_compactions", "Attempts to summarise a conversation.", ["outcome"])
HOOK_FAILURES = Counter("moonbus_hook_failures", "Hooks and filters that failed.", ["kind"])

# The gateway
DELIVERIES = Counter("moonbus_deliveries", "What senders brought to the gateway.", ["source", "outcome"])

# Slack, outgoing
SLACK_CALLS = Counter("moonbus_slack_calls", "Calls to Slack, by how they ended.", ["outcome"])
APPROVALS = Counter("moonbus_approvals", "Requests for approval, by how they ended.", ["outcome"])
FEEDBACK = Counter("moonbus_feedback", "Votes on answers that were new or changed.", ["vote"])

# `increase()` misses the first count of a series that did not exist before, and alerts depend on these.
for _outcome in ("ok", "refused", "rate_limited", "unavailable"):
    SLACK_CALLS.labels(_outcome)
for _vote in ("up", "down"):
    FEEDBACK.labels(_vote)
for _source in ("slack", "alertmanager", "grafana", "pagerduty", "github", "webhook"):
    DELIVERIES.labels(_source, "503")


def count_run(outcome: str, seconds: float) -> None:
    RUNS.counts[outcome] += 1
    RUN_SECONDS.observe(seconds)
