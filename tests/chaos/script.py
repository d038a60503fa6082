"""What people say in a chaos run. Each line names its thread and its number there, and so does its file."""

import re

from tests.support import slack_events

_LINE = re.compile(r"\b[qs](\d+)x(\d+)\b")
_FILE = re.compile(r"\bfile(\d+)x(\d+)\b")


def is_steered(thread):
    """There a turn takes in the lines that come while it runs. Elsewhere each line has a turn of its own."""
    return thread % 5 == 1


def has_file(thread, number):
    return (thread + number) % 4 == 0


def line(thread, number):
    return f"{'s' if is_steered(thread) else 'q'}{thread}x{number}"


def payload(slack, thread, number, root):
    """Every other line of a steered thread is a follow-up that mentions nobody."""
    fields = {"channel": f"C{thread % 20}", "thread_ts": root}
    if has_file(thread, number):
        fields["files"] = [slack.host("notes.txt", f"This is file{thread}x{number}.")]
    if is_steered(thread) and number % 2:
        subtype = "file_share" if "files" in fields else None
        return slack_events.message(line(thread, number), subtype=subtype, **fields)
    return slack_events.mention(line(thread, number), **fields)


def lines_in(*texts):
    """As (thread, number)."""
    return _found(_LINE, texts)


def files_in(*texts):
    return _found(_FILE, texts)


def _found(pattern, texts):
    return [(int(thread), int(number)) for text in texts for thread, number in pattern.findall(text)]
