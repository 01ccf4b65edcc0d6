"""A sequence of calls, each of which goes on from the state that the last one left."""

import ctypes
import operator
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from .errors import ArgumentError
from .loaded import Loaded
from .runtime import failure, release_with


class Stream:
    """Made by `Model.stream`. It takes and gives all but the state, which starts empty or zero.

    A call that fails leaves the state as it was. Calls from several threads take turns.
    """

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._context = loaded.new_context()
        self._turn = threading.Lock()
        release_with(self, loaded.release_context, self._context)

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """As a call of the model."""
        with self._turn:
            return self._loaded.call(inputs, named, self._context)

    def run(
        self, inputs: Mapping[str, object], outputs: Mapping[str, object] | None = None
    ) -> dict[str, Any]:
        """As `Model.run`."""
        with self._turn:
            return self._loaded.run_by_name(inputs, outputs, self._context)

    @property
    def length(self) -> int:
        """The positions in a state that grows, as a cache of keys does. Otherwise 0."""
        with self._turn:
            return int(self._loaded.api.state_length(self._context.handle))

    def reset(self) -> None:
        self.cut(0)

    def cut(self, length: int) -> None:
        """Goes back to an earlier length, if the state has only grown since."""
        if operator.index(length).bit_length() > 63:
            raise ArgumentError(f"a stream cannot be cut to {length}")
        context = self._context
        with self._turn:
            if status := self._loaded.api.state_cut(context.handle, length, context.error):
                raise failure(status, context.error)

    def copy(self) -> "Stream":
        """Another stream that goes on from the same state, by itself."""
        other = Stream(self._loaded)
        to = other._context
        with self._turn:
            if status := self._loaded.api.state_copy(to.handle, self._context.handle, to.error):
                raise failure(status, to.error)
        return other

    @staticmethod
    def batch(streams: Sequence["Stream"]) -> "Stream":
        """A new stream, in which these step together. They may differ in length."""
        if len({stream._loaded for stream in streams}) != 1:
            raise ArgumentError("a batch needs one stream or more, all of one model")
        return _gather(streams, None)

    def sequence(self, index: int) -> "Stream":
        """A new stream with one sequence of this batch. Cut it to that sequence's own length."""
        if operator.index(index).bit_length() > 63:
            raise ArgumentError(f"a stream has no sequence {index}")
        return _gather([self], (ctypes.c_int64 * 1)(index))

    def __copy__(self) -> "Stream":
        return self.copy()

    def __deepcopy__(self, _: object) -> "Stream":
        return self.copy()


def _gather(streams: Sequence[Stream], sequences: object) -> Stream:
    batch = Stream(streams[0]._loaded)
    to, count = batch._context, len(streams)
    sources = (ctypes.c_void_p * count)(*(stream._context.handle for stream in streams))
    with ExitStack() as turns:
        for stream in sorted(set(streams), key=id):  # One order, so that none waits for ever.
            turns.enter_context(stream._turn)
        if status := batch._loaded.api.state_gather(to.handle, sources, sequences, count, to.error):
            raise failure(status, to.error)
    return batch
