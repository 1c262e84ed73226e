"""Runs C++ work on a thread of its own, so that the caller's thread can take Ctrl-C and show progress."""

import sys
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TypeAlias, TypeVar

from ._core import Monitor

T = TypeVar("T")
Progress: TypeAlias = Callable[[str, int, int], object]  # the task, how much of it is done, and its total


def run(work: Callable[[Monitor], T], progress: Progress | None = None) -> T:
    """The result of work(monitor). Any exception in this thread, such as Ctrl-C's, stops the work first."""
    events: SimpleQueue[Callable[[], object]] = SimpleQueue()  # for this thread to call
    outcome: Future[T] = Future()

    def on_line(line: str) -> None:
        events.put(partial(print, line, file=sys.stderr, flush=True))

    def on_progress(task: str, done: int, total: int) -> None:
        events.put(lambda: None if progress is None else progress(task, done, total))

    def attempt() -> None:
        try:
            outcome.set_result(work(monitor))
        except BaseException as error:  # noqa: BLE001 - the caller's thread raises it
            outcome.set_exception(error)
        events.put(worker.join)

    def wait() -> None:
        while worker.is_alive() or not events.empty():
            try:
                event = events.get(timeout=0.1)  # not every signal wakes a waiting thread
            except Empty:
                continue
            event()

    # On a terminal the C++ side writes for itself, and draws a progress bar.
    monitor = Monitor(None if sys.stderr is None or sys.stderr.isatty() else on_line, None if progress is None else on_progress)
    worker = Thread(target=attempt, name="gyrus", daemon=False)
    try:
        worker.start()
        wait()
    except BaseException:
        monitor.stop()
        progress = None
        wait()
        raise
    return outcome.result()
