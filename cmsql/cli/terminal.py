"""The process and its terminal: safe text, progress, and stopping at once on a signal."""

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from threading import Event, Thread
from typing import NoReturn

from cmsql.writing import discard_drafts

# What moves a cursor, starts an escape sequence or reorders a line. Python and polars both read it.
CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
QUIET_SECONDS, TICK_SECONDS = 0.7, 0.1
CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    r"""Spell out control characters.

    >>> print(printable("a\nb\x1b[2J"))
    a\nb\x1b[2J
    """
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def has_screen() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


@contextmanager
def progress(task: str) -> Iterator[Callable[[str], None]]:
    """Show `task` and its time on a terminal, once it has taken a while.

    The block gets a function that names the next task.
    """
    tasks, done, start = [task], Event(), time.monotonic()

    def tick() -> None:
        if done.wait(QUIET_SECONDS):
            return
        for mark in cycle("|/-\\"):
            _draw(f"{mark} {printable(tasks[-1])} ({time.monotonic() - start:.0f} s)")
            if done.wait(TICK_SECONDS):
                break
        _draw("")

    ticker = Thread(target=tick, daemon=True)
    if has_screen():
        ticker.start()
    try:
        yield tasks.append
    finally:
        done.set()
        if ticker.is_alive():
            ticker.join()


def _draw(line: str) -> None:
    os.write(sys.stderr.fileno(), f"{CLEAR_LINE}{line}".encode())


def run_until_stopped(program: Callable[[], object]) -> NoReturn:
    """Run `program` and exit with its status, or at once on Ctrl-C.

    Python handles a signal only in the main thread, and not while that is inside a query. So the
    program gets a thread of its own.
    """
    endings: list[BaseException] = []

    def work() -> None:
        try:
            program()
        except BaseException as ending:
            endings.append(ending)

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    worker = Thread(target=work)
    worker.start()
    while worker.is_alive():
        worker.join(TICK_SECONDS)  # A signal that lands on another thread does not end the wait.
    raise endings[0] if endings else SystemExit


def _stop(number: int, _: object) -> None:
    with suppress(OSError):
        discard_drafts()
        if has_screen():
            _draw("")
    # Dying of the signal, not exiting, also stops the shell loop that started us.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
