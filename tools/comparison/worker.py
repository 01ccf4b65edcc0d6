"""An engine in a process of its own, which is frozen between turns so that its pool cannot spin."""

import ctypes
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

from tools.comparison.engine import Arrays, Case, ComparisonError, Engine

MakeEngine = Callable[[Case, int], Engine]

PR_SET_PDEATHSIG = 1
# The share of a turn that refills the caches and wakes the pool before timing starts.
WARM_UP = 0.25


@dataclass(frozen=True)
class Turn:
    median_ms: float
    outputs: Arrays  # Of the last timed run.


def _time_runs(engine: Engine, seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        engine.run()
        times.append(time.perf_counter() - start)
    return times


def _serve(connection: Connection, make: MakeEngine, case: Case, threads: int) -> None:
    # A frozen process would never notice that its parent has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        engine = make(case, threads)
        while True:
            seconds = connection.recv()
            _time_runs(engine, seconds * WARM_UP)
            times = _time_runs(engine, seconds * (1 - WARM_UP))
            connection.send(Turn(1000 * statistics.median(times), engine.outputs()))
    except Exception as error:  # Each engine has exceptions of its own.
        connection.send(str(error))


class Worker:
    def __init__(self, name: str, make: MakeEngine, case: Case, threads: int) -> None:
        self._label = f"{case.model}: {name}"
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, make, case, threads))
        self._process.start()
        theirs.close()

    def take_turn(self, seconds: float) -> Turn:
        """Runs the network for about this long, and at least twice."""
        self._signal(signal.SIGCONT)
        try:
            # A worker that failed to load has left its reason in the pipe.
            if not self._connection.poll():
                self._connection.send(seconds)
            reply: Turn | str = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            reply = f"crashed with status {self._process.exitcode}"
        if isinstance(reply, str):
            raise ComparisonError(f"{self._label}: {reply}")
        self._signal(signal.SIGSTOP)
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)
