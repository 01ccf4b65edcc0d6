"""An engine in a process of its own, which is frozen between turns so that its pool cannot spin."""

import ctypes
import importlib
import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from tools.bench.engine import Arrays, BenchError, Caller, Case, Engine, Load, load_inputs
from tools.bench.rounds import call_times

PR_SET_PDEATHSIG = 1
# The share of a turn that refills the caches and wakes the pool before timing starts.
WARM_UP = 0.25


@dataclass(frozen=True)
class Turn:
    calls_ms: list[float]  # Of all callers.
    calls_per_second: float
    outputs: list[Arrays]  # Of each caller's last run.
    # These two are about the process so far.
    first_result_ms: float
    peak_memory_mb: float


def _time_callers(callers: list[Caller], seconds: float) -> list[float]:
    """Each calls again as soon as it has its result. Engines release the GIL while they run."""
    with ThreadPoolExecutor(len(callers)) as threads:
        others = [threads.submit(call_times, caller.run, seconds) for caller in callers[1:]]
        return call_times(callers[0].run, seconds) + [t for other in others for t in other.result()]


def _peak_memory_mb() -> float:
    # getrusage would count what the process held before its exec.
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


def _serve(connection: Connection, module: str, case: Case, load: Load) -> None:
    # A frozen process would never notice that its parent has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        make, inputs = importlib.import_module(module).Engine, load_inputs(case)
        seconds = connection.recv()  # Only now is the machine this process's alone.
        start = time.perf_counter()
        engine: Engine = make(case, load)
        callers = [engine.make_caller(inputs) for _ in range(load.callers)]
        callers[0].run()
        first_result_ms = 1000 * (time.perf_counter() - start)
        while True:
            _time_callers(callers, seconds * WARM_UP)
            start = time.perf_counter()
            times = _time_callers(callers, seconds * (1 - WARM_UP))
            rate = len(times) / (time.perf_counter() - start)
            outputs = [caller.outputs() for caller in callers]
            connection.send(Turn(times, rate, outputs, first_result_ms, _peak_memory_mb()))
            seconds = connection.recv()
    except Exception as error:  # Each engine has exceptions of its own.
        connection.send(str(error))


class Worker:
    def __init__(self, name: str, module: str, case: Case, load: Load) -> None:
        self._label = f"{case.model}: {name}"
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, module, case, load))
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
            raise BenchError(f"{self._label}: {reply}")
        self._signal(signal.SIGSTOP)
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)
