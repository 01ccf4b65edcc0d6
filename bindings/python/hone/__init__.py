"""hone compiles a neural network into a fast standalone library, and calls it from Python.

The compiler runs as a program of its own. Only compiled models, which need nothing but libc, are
loaded into this process.
"""

from .commands import Quantized, compile, quantize, tune
from .errors import ArgumentError, HoneError, HoneWarning
from .loaded import TensorInfo
from .model import Model, load
from .program import get_include
from .stream import Stream
from .version import __version__

__all__ = [
    "ArgumentError",
    "HoneError",
    "HoneWarning",
    "Model",
    "Quantized",
    "Stream",
    "TensorInfo",
    "__version__",
    "compile",
    "get_include",
    "load",
    "quantize",
    "tune",
]
