"""What every command shares: results on standard output, messages and progress on standard error, exit statuses."""

import argparse
import atexit
import gc
import io
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NoReturn, Protocol

from python_vibe.errors import UsageError, UserError

LOG_INTERVAL_SECONDS = 15


class Parser(argparse.ArgumentParser):
    """An argument parser whose help ends with an example and whose errors take one line."""

    def __init__(self, *args: Any, example: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self.epilog = f"example:\n  {example}"
        self.formatter_class = argparse.RawDescriptionHelpFormatter

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See: {self.prog} --help")


def positive(text: str) -> int:
    """An argument type: a whole number above zero."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command, turning what a user can fix into one line and a status."""
    # Collecting torch's objects would hold up the exit for a second.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8 whatever the locale. What another encoding cannot spell is escaped.
        chosen = sys.stdout.isatty() or "PYTHONIOENCODING" in os.environ
        sys.stdout.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    try:
        status = command() or 0
        sys.stdout.flush()
        return status
    except UserError as error:
        say(f"error: {error}")
        return error.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(result: object) -> None:
    print(json.dumps(result, default=str))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s"


@cache
def _console() -> Any:
    """Shared, since rich keeps a bar and a spinner apart only on one console."""
    from rich.console import Console

    return Console(stderr=True)


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show a spinner on a terminal, for work that cannot tell how far it is."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", Text(label))
    with Live(spinner, console=_console(), transient=True, redirect_stdout=sys.stdout.isatty()):
        yield


class Advance(Protocol):
    def __call__(self, amount: float = 1, note: str = "") -> None: ...


@contextmanager
def progress(label: str, total: float, *, done: float = 0) -> Iterator[Advance]:
    """Show the share done and the time left: a bar on a terminal, an occasional line in a log."""
    if not sys.stderr.isatty():
        yield _logged_progress(label, total, done)
        return
    from rich.progress import Progress, RenderableColumn, TextColumn
    from rich.spinner import Spinner

    # rich's own spinner column stops at the total, though work may go on.
    spinner, notes = RenderableColumn(Spinner("dots")), TextColumn("{task.fields[note]}", markup=False)
    columns = (spinner, *Progress.get_default_columns(), notes)
    with Progress(*columns, console=_console(), transient=True, speed_estimate_period=300) as bar:
        task = bar.add_task(label, total=total, completed=int(done), note="")
        yield lambda amount=1, note="": bar.update(task, advance=amount, note=note)


def _logged_progress(label: str, total: float, first: float) -> Advance:
    started = shown = time.monotonic()
    done = first

    def advance(amount: float = 1, note: str = "") -> None:
        nonlocal done, shown
        done += amount
        now = time.monotonic()
        if now - shown >= LOG_INTERVAL_SECONDS and first < done < total:
            shown = now
            left = (now - started) * (total - done) / (done - first)
            say(f"{label}: {done / total:.0%}, {duration(left)} left {note}".rstrip())

    return advance
