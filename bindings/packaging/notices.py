"""Lists the software of others that the packages hold, with its licences."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# What is compiled or linked into hone's own files, which no list of needed libraries shows.
BUILT_IN = {
    "cli11": "bin/hone",
    "compiler-rt": "bin/hone, and compiled models",
    "flatbuffers": "bin/hone",
    "libstdcxx-devel_linux-64": "lib/libhone_onnxruntime.so",
    "lld": "bin/hone",
    "llvmdev": "bin/hone",
    "nlohmann_json": "bin/hone, lib/libhone_onnxruntime.so",
    "onnx": "bin/hone (its schema)",
    "onnxruntime-cpp": "lib/libhone_onnxruntime.so (its headers)",
}


class PackagingError(Exception):
    pass


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    files: frozenset[Path]
    unpacked: Path


def _installed(prefix: Path) -> Iterable[Package]:
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(path.read_text("utf-8"))
        yield Package(
            record["name"],
            record["version"],
            record.get("license", ""),
            frozenset(prefix / file for file in record["files"]),
            Path(record["extracted_package_dir"]),
        )


def _own_texts(package: Package) -> dict[Path, Path]:
    folder = package.unpacked / "info/licenses"
    texts = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return texts or {Path(f.name): f for f in package.files if "/share/licenses/" in str(f)}


def _texts(package: Package, packages: dict[str, Package]) -> dict[Path, Path]:
    if package.licence == "blessing":  # SQLite is in the public domain.
        return {}
    # One recipe may make several packages, and give only some of them the texts.
    recipe = (package.version, package.licence)
    siblings = [other for other in packages.values() if (other.version, other.licence) == recipe]
    texts = next(filter(None, map(_own_texts, [package, *siblings])), None)
    if texts is None:
        raise PackagingError(
            f"the licence of {package.name} is not in {package.unpacked}; "
            "delete hone's cache folder, so that set-up downloads it again"
        )
    if "GCC-exception" in package.licence:  # GCC's have only the exception. patchelf has the GPL.
        texts |= _texts(packages["patchelf"], packages)
    return texts


def write_notices(prefixes: list[Path], libraries: dict[Path, str], folder: Path) -> None:
    """`libraries` has the place in the package of each file that was copied into it."""
    packages: dict[str, Package] = {}
    for package in (package for prefix in prefixes for package in _installed(prefix.resolve())):
        packages.setdefault(package.name, package)
    places = {name: [place] for name, place in BUILT_IN.items()}
    for source, place in sorted(libraries.items()):
        # One package may link to another's file, and it is the file that was copied.
        owners = [package for package in packages.values() if source.resolve() in package.files]
        if not owners:
            raise PackagingError(f"no installed package owns {source}, so its licence is unknown")
        places.setdefault(owners[0].name, []).append(place)

    lines = [
        "# Bundled software\n",
        "These are conda-forge's builds. Each one's notices are in `licenses/NAME`.\n",
        "| Name | Version | Licence | In |\n|---|---|---|---|",
    ]
    for name, files in sorted(places.items()):
        package = packages[name]
        for place_of_text, text in _texts(package, packages).items():
            copy = folder / "licenses" / name / place_of_text
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, copy)
        lines.append(f"| {name} | {package.version} | {package.licence} | {', '.join(files)} |")
    (folder / "BUNDLED.md").write_text("\n".join(lines) + "\n", "utf-8")
