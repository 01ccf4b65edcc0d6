"""Shows a tuning run's progress in a terminal, a notebook or a log."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str], None]

_LOG_SECONDS = 10


class _Display:
    """One line that rewrites itself, or an occasional line where that would make a mess."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._is_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "google.colab"))
        self._width = 0
        self._logged_at = -math.inf

    def show(self, line: str) -> None:
        if self._is_terminal:  # A line that wrapped could not be rewritten.
            line = line[: shutil.get_terminal_size().columns - 1]
        if self._is_terminal or self._is_notebook:
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
            self._width = len(line)
        elif time.monotonic() >= self._logged_at + _LOG_SECONDS:
            print(line, file=sys.stderr, flush=True)
            self._logged_at = time.monotonic()

    def finish(self) -> None:
        if self._width:
            print(file=sys.stderr, flush=True)


@contextmanager
def listening(progress: bool | Listener) -> Iterator[Listener]:
    if callable(progress):
        yield progress
    elif not progress or sys.stderr is None:
        yield lambda line: None
    else:
        display = _Display()
        try:
            yield display.show
        finally:
            display.finish()
