"""Logging a run without letting the log decide its fate."""

from pathlib import Path

from python_vibe.agent import log
from python_vibe.console import say
from python_vibe.formats.trace import Trace


def keep_log(trace: Trace) -> Path | None:
    """Where the log is. The work is done by now, so a full disk must not keep its result from the user."""
    # A name on disk need not be text.
    trace.project, trace.model = (name.encode(errors="replace").decode() for name in (trace.project, trace.model))
    try:
        return log.save(trace)
    except OSError as error:
        say(f"The log was not saved: {error.strerror.partition('.')[0] if error.strerror else error}.")
        return None
