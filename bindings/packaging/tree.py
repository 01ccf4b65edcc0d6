"""The folder that both packages hold: the program, its libraries, and files for users' builds."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from bindings.packaging.notices import write_notices

_HERE = Path("bindings/packaging/files")

# @VERSION@ in them is filled in.
_TEXTS = {
    "BUILD.bazel": _HERE / "archive.BUILD",
    "MODULE.bazel": _HERE / "MODULE.bazel.in",
    "hone.bzl": Path("bindings/rules/hone.bzl"),
    "include/hone.h": Path("runtime/hone.h"),
    "lib/cmake/hone/hone-config-version.cmake": _HERE / "hone-config-version.cmake.in",
    "lib/cmake/hone/hone-config.cmake": _HERE / "hone-config.cmake",
    "lib/pkgconfig/hone.pc": _HERE / "hone.pc.in",
}


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class Build:
    program: Path
    provider: Path
    python_helpers: Path
    toolchain: Path
    packaging: Path  # The environment with patchelf.
    flatbuffers: Path

    def version(self) -> str:
        return _output(self.program, "--version").split()[1]

    def patchelf(self, *arguments: str | Path) -> str:
        return _output(self.packaging / "bin/patchelf", *arguments)


def _install(build: Build, source: Path, target: Path, search_path: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    _output(build.toolchain / "bin/llvm-strip", "--strip-unneeded", source, "-o", target)
    target.chmod(0o755)
    build.patchelf("--remove-rpath", target)
    # Unlike the newer RUNPATH, this goes before $LD_LIBRARY_PATH, which may hold another protobuf.
    build.patchelf("--force-rpath", "--set-rpath", search_path, target)


def _needed(build: Build, binaries: list[Path]) -> set[Path]:
    """What the toolchain lacks is part of glibc."""
    found: set[Path] = set()
    while binaries:
        for name in build.patchelf("--print-needed", binaries.pop()).split():
            if (library := build.toolchain / "lib" / name).exists() and library not in found:
                found.add(library)
                binaries.append(library)
    return found


def write_tree(build: Build, root: Path) -> None:
    _install(build, build.program, root / "bin/hone", "$ORIGIN/../lib/hone")
    _install(build, build.provider, root / "lib" / build.provider.name, "$ORIGIN")
    _install(build, build.python_helpers, root / "lib" / build.python_helpers.name, "$ORIGIN")
    libraries = {path: f"lib/hone/{path.name}" for path in _needed(build, [build.program])}
    for source, place in libraries.items():
        _install(build, source, root / place, "$ORIGIN")

    texts = {place: source.read_text("utf-8") for place, source in _TEXTS.items()}
    texts |= {"WORKSPACE": "", "share/hone/VERSION": "@VERSION@\n"}
    version = build.version()
    for place, text in texts.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        (root / place).write_text(text.replace("@VERSION@", version), "utf-8")
    write_notices(
        [build.toolchain, build.packaging, build.flatbuffers], libraries, root / "share/hone"
    )
