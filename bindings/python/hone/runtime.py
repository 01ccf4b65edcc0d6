"""A compiled model's file, and the C API of runtime/hone.h in it."""

import ctypes
import itertools
import mmap
import os
import struct
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint, c_void_p
from typing import Any

from .errors import ArgumentError, HoneError

API_VERSION = 1
ANY_SIZE = -1
ERROR_BYTES = 1024

_INVALID_ARGUMENT = 1


class Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Description(ctypes.Structure):
    """HoneTensorInfo."""

    _fields_ = (
        ("name", c_char_p),
        ("tensor", Tensor),
        ("bytes", c_int64),
        ("size_names", POINTER(c_char_p)),
    )


def failure(status: int, error: "ctypes.Array[ctypes.c_char]") -> HoneError:
    kind = ArgumentError if status == _INVALID_ARGUMENT else HoneError
    return kind(error.value.decode(errors="replace"))


def release_with(owner: object, release: Callable[..., object], *arguments: object) -> None:
    """Unlike __del__, this keeps the arguments alive even when they are in a cycle with the owner.

    It does nothing when the interpreter exits, since other threads may still be calling then.
    """
    weakref.finalize(owner, release, *arguments).atexit = False  # type: ignore[misc]


class LibraryFile:
    """Stays the file that it was when it was opened, whatever takes its path later."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self.descriptor = os.open(path, os.O_RDONLY)
            weakref.finalize(self, os.close, self.descriptor)
            self._check()
        except OSError as cause:
            raise HoneError(f"{path}: {cause.strerror}") from cause
        except (struct.error, OverflowError) as cause:
            raise HoneError(f"{path} is cut short; copy or compile it again") from cause

    def read(self) -> bytes:
        with mmap.mmap(self.descriptor, 0, access=mmap.ACCESS_READ) as contents:
            return contents[:]

    def _check(self) -> None:
        """Loading would run a stranger's initialisers, or crash on a file that ends too soon."""
        header = os.pread(self.descriptor, 64, 0)
        if not header.startswith(b"\x7fELF\x02\x01"):
            raise HoneError(f"{self.path} is not a compiled model; compile it with hone.compile")
        start, size, count = struct.unpack_from("<Q14xHH", header, 32)
        versions: list[int] = []
        for index in range(count):
            entry = os.pread(self.descriptor, 56, start + index * size)
            kind, offset, length = struct.unpack_from("<I4xQ16xQ", entry)
            if offset + length > os.fstat(self.descriptor).st_size:
                raise OverflowError
            if kind == 4:  # PT_NOTE
                notes = os.pread(self.descriptor, length, offset)
                _, found, rest = notes.partition(struct.pack("<III8s", 5, 4, 1, b"hone"))
                versions += struct.unpack_from("<I", rest) if found else ()
        if not versions:
            raise HoneError(f"{self.path} is a library, but not one that hone compiled")
        if versions[0] != API_VERSION:
            raise HoneError(f"{self.path} has version {versions[0]} of the C API; upgrade hone")


_loads = itertools.count()
_libc = ctypes.CDLL(None)


def _unseen_name(descriptor: int) -> str:
    """dlopen gives the library that it has under a name, even if the name now means another."""
    bits = f"{next(_loads):b}".replace("0", "./").replace("1", ".//")
    return f"/proc/self/fd/{bits}{descriptor}"


class Api:
    """The functions of one library. Only those that take long release the GIL."""

    def __init__(self, file: LibraryFile) -> None:
        try:
            library = ctypes.CDLL(_unseen_name(file.descriptor))
        except OSError as cause:
            raise HoneError(
                f"{file.path} cannot be loaded here; it may be for another architecture"
            ) from cause
        release_with(self, _close, library._handle)

        def declare(name: str, result: Any, *arguments: Any, slow: bool = False) -> Any:
            prototype = ctypes.CFUNCTYPE if slow else ctypes.PYFUNCTYPE
            return prototype(result, *arguments)((f"hone_{name}", library))

        def declare_if_there(name: str, *types: Any) -> Any:
            """Libraries of earlier releases lack some, and have nothing for them to describe."""
            return declare(name, *types) if hasattr(library, f"hone_{name}") else lambda *_: None

        pointer = c_void_p
        self.input_info = declare("input_info", POINTER(Description), c_size_t)
        self.optional_input_info = declare_if_there(
            "optional_input_info", POINTER(Description), c_size_t
        )
        self.state_name = declare_if_there("state_name", c_char_p, c_size_t)
        self.state_length = declare_if_there("state_length", c_int64, pointer)
        self.state_cut = declare_if_there("state_cut", c_int, pointer, c_int64, pointer)
        self.state_copy = declare_if_there("state_copy", c_int, pointer, pointer, pointer)
        self.state_gather = declare_if_there(
            "state_gather", c_int, pointer, pointer, pointer, c_size_t, pointer
        )
        self.output_info = declare("output_info", POINTER(Description), c_size_t)
        self.model_load = declare("model_load", c_int, pointer, pointer, slow=True)
        self.model_release = declare("model_release", None, pointer)
        self.pool_create = declare("pool_create", c_int, c_int, c_uint, pointer, pointer)
        self.pool_threads = declare("pool_threads", c_int, pointer)
        self.pool_release = declare("pool_release", None, pointer)
        self.context_create = declare("context_create", c_int, pointer, pointer, pointer, pointer)
        self.context_release = declare("context_release", None, pointer)
        self.set_input = declare("set_input", c_int, pointer, c_char_p, pointer, pointer)
        self.set_output = declare("set_output", c_int, pointer, c_char_p, pointer, pointer)
        self.take_output = declare("take_output", c_int, pointer, c_char_p, *[pointer] * 3)
        self.buffer_release = declare("buffer_release", None, pointer)
        self.run = declare("run", c_int, pointer, pointer, slow=True)


def _close(handle: int) -> None:
    # Before glibc 2.34 it is in libdl, which ctypes has loaded.
    library = _libc if hasattr(_libc, "dlclose") else ctypes.CDLL("libdl.so.2")
    library.dlclose(c_void_p(handle))
