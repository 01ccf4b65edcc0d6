"""Runs the `hone` program that the package holds."""

import json
import os
import signal
import subprocess
import tempfile
import warnings
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from .errors import ArgumentError, HoneError, HoneWarning
from .progress import Listener

NATIVE = Path(__file__).resolve().parent / "native"
PROGRAM = NATIVE / "bin/hone"
HELPERS = NATIVE / "lib/libhone_python.so"

_WRONG_USAGE = 2
_SECONDS_TO_STOP = 10

Report = dict[str, Any]


def flags(**options: object) -> list[str]:
    """Spells keywords as flags. A list repeats its flag, and None or False leaves it out."""
    words = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                text = os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
                if not text:
                    raise ArgumentError(f"{name} is empty")
                words.append(f"{flag}={text}")
    return words


def _read_messages(lines: Iterable[str]) -> Generator[str, None, str]:
    """Yields the progress, and passes on the warnings. Gives the error, which runs to the end."""
    error: list[str] = []
    others: list[str] = []
    for line in lines:
        if error or line.startswith("hone: error: "):
            error.append(line.removeprefix("hone: error: "))
        elif line.startswith("hone: progress: "):
            yield line.removeprefix("hone: progress: ").rstrip()
        elif line.startswith("hone: "):
            message = line.removeprefix("hone: ").removeprefix("warning: ").rstrip()
            warnings.warn(message, HoneWarning, stacklevel=2)
        else:
            others.append(line)
    return "".join(error or others).rstrip()


def _stop(process: "subprocess.Popen[str]") -> None:
    """A tuner ends its trial first. Its measurements are in the database either way."""
    process.terminate()
    try:
        process.communicate(timeout=_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()


def follow(arguments: Sequence[str]) -> Generator[str | Report, None, None]:
    """Yields each line of progress, and then what the command prints with --json."""
    # Options go before "--", and after the command's own words.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    command = [str(PROGRAM), *arguments[:end], "--json", *arguments[end:]]
    with tempfile.TemporaryFile() as result:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=result,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as cause:
            raise HoneError(f"cannot start {PROGRAM}: {cause.strerror}") from cause
        with process:
            try:
                error = yield from _read_messages(process.stderr or ())
                status = process.wait()
            except BaseException:
                _stop(process)
                raise
        if status < 0:
            raise HoneError(f"hone was ended by {signal.Signals(-status).name}\n{error}".rstrip())
        if status != 0:
            raise (ArgumentError if status == _WRONG_USAGE else HoneError)(error)
        result.seek(0)
        yield json.load(result)


def run(arguments: Sequence[str], listener: Listener | None = None) -> Report:
    """Gives what the command prints with --json."""
    with closing(follow(arguments)) as messages:
        while isinstance(message := next(messages), str):
            if listener is not None:
                listener(message)
        return message


def get_include() -> str:
    """The folder of hone.h, for a C compiler's -I."""
    return str(NATIVE / "include")
