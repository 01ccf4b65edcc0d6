"""Makes the built-in function of direct_call.cc for one library."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .program import HELPERS
from .runtime import Api

# Takes a context, an error and the inputs. Gives the outputs, a status, or 0 if it did not run.
DirectCall = Callable[[int | None, int, tuple[object, ...]], tuple[Any, ...] | int]


def direct_call(
    api: Api, inputs: Sequence[bytes], outputs: dict[bytes, tuple[tuple[int, ...], np.dtype[Any]]]
) -> DirectCall:
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(
        ("hone_direct_call", ctypes.PyDLL(str(HELPERS)))
    )
    functions = (api.set_input, api.set_output, api.run)
    addresses = struct.pack("3P", *(ctypes.cast(f, ctypes.c_void_p).value for f in functions))
    arrays = (np.ndarray, np.ndarray.__dlpack__, np.empty)
    call: DirectCall = make(
        (addresses, *arrays, tuple(inputs), tuple(outputs), tuple(outputs.values()))
    )
    return call
