"""Checks that C++ files include only what their layer may use.

Bazel's visibility cannot do this alone: every library's headers are on the include path.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each row may use the rows before it.
ROWS = [
    ["support"],
    ["runtime"],
    ["rpc/worker"],
    ["compiler/target"],
    ["compiler/tensor"],
    ["compiler/loop"],
    ["compiler/schedule"],
    ["compiler/codegen"],
    ["compiler/graph"],
    ["compiler/ops"],
    ["compiler/interpreter"],
    ["compiler/frontend", "compiler/passes"],
    ["compiler/language"],
    ["compiler/driver"],
    ["compiler/export", "compiler/quantize"],
    ["autotuner"],
    ["rpc"],
    ["models"],
    ["api"],
    ["bindings", "tools"],
    ["examples"],
    ["tests"],
]
ROW_OF = {layer: row for row, layers in enumerate(ROWS) for layer in layers}

# Earlier layers that a layer still may not use.
EXCLUDED = {"compiler/graph": {"compiler/loop", "compiler/schedule", "compiler/codegen"}}

LLVM_FOLDERS = {"llvm", "llvm-c", "lld", "clang"}
# Folders of system headers that the runtime may use beside its own. It is linked into every model.
RUNTIME_FOLDERS = {"dlpack", "sys", "linux", "asm"}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
TEST_CODE = re.compile(r"(^|[/_])test(ing|data)?[/_.]")


def layer_of(path: str) -> str | None:
    return max((layer for layer in ROW_OF if path.startswith(layer + "/")), key=len, default=None)


def objection(path: str, included: str) -> str | None:
    """Says why the file at `path` may not include a header, if it may not."""
    layer, used = layer_of(path), layer_of(included)
    folder = included.partition("/")[0] if "/" in included else None
    if folder in (".", ".."):
        return "headers are named by their path from the root"
    if folder in LLVM_FOLDERS and layer != "compiler/codegen":
        return "only compiler/codegen may use LLVM"
    # A test may check its layer by means of later ones.
    if TEST_CODE.search(path) or layer is None or used == layer:
        return None
    if layer == "runtime" and folder is not None and folder not in RUNTIME_FOLDERS:
        return "the runtime may use only the C library and DLPack"
    if used is not None and (ROW_OF[used] >= ROW_OF[layer] or used in EXCLUDED.get(layer, ())):
        return f"{layer} may not use {used}"
    return None


def violations(path: str, text: str) -> Iterator[str]:
    if layer_of(path) is None and not path.startswith("third_party/"):
        yield f"{path}: is in no layer; add its folder to tools/dev/checks/layering.py"
    for number, line in enumerate(text.splitlines(), start=1):
        if (match := INCLUDE.match(line)) and (reason := objection(path, match[1])):
            yield f"{path}:{number}: includes {match[1]}, but {reason}"


def main(paths: list[str]) -> int:
    """Takes paths from the root of the checkout."""
    found = [v for path in paths for v in violations(path, Path(path).read_text("utf-8-sig"))]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
