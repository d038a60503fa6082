"""The names that tell moonbus's own buttons from a handler's."""

OWN_ACTIONS = "moonbus."
"""Starts the action ids of our own buttons, so a handler's buttons may not use it."""
AT_ONCE = OWN_ACTIONS + "at_once:"
"""Goes before the id of a handler's button whose clicks do not wait for the thread's other events."""
CLICK = "moonbus.click"
"""The event type of a click on one of our own buttons, such as Approve. It goes to a builtin handler."""

STOP_BUTTON = "agent_session_stopped"
"""The `data.type` of a "stop" that nobody wrote: Slack's own button, or Ctrl-C in `moonbus chat`."""
