"""hone as an execution provider of ONNX Runtime."""

import os
import threading
from typing import Any

from .errors import HoneError
from .program import NATIVE
from .sources import StrPath

PROVIDER = "HoneExecutionProvider"
LIBRARY = NATIVE / "lib/libhone_onnxruntime.so"

_registering = threading.Lock()


def devices() -> list[Any]:
    """Registers the provider if need be, and gives what `add_provider_for_devices` takes."""
    import onnxruntime

    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise HoneError(f"the provider needs onnxruntime 1.24, not {onnxruntime.__version__}")

    def registered() -> list[Any]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]

    with _registering:
        if not registered():
            onnxruntime.register_execution_provider_library(PROVIDER, str(LIBRARY))
        return registered()


def session(
    model: StrPath | bytes, session_options: Any = None, **options: StrPath | float | None
) -> Any:
    """Gives an `onnxruntime.InferenceSession` that runs on hone whatever hone supports.

    The options are the provider's: `db`, `threads`, `precision`, `typical_shapes`, `tune`, `cache`.
    The provider is added to `session_options`.
    """
    import onnxruntime

    session_options = session_options or onnxruntime.SessionOptions()
    texts = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        for name, value in options.items()
        if value is not None
    }
    if session_options.intra_op_num_threads > 0:
        texts.setdefault("threads", str(session_options.intra_op_num_threads))
    session_options.add_provider_for_devices(devices(), texts)
    # Otherwise a wrong option would only print a note, and leave everything to the CPU provider.
    return onnxruntime.InferenceSession(model, session_options, enable_fallback=False)
