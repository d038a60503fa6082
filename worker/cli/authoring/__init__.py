"""The commands for writing handlers: start a project, check it, test it and try things out."""
