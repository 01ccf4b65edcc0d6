"""Writes the wheel and the archive. The same files give the same bytes."""

import argparse
import base64
import csv
import gzip
import hashlib
import io
import os
import sys
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from bindings.packaging import metadata
from bindings.packaging.notices import PackagingError
from bindings.packaging.tree import Build, write_tree

_COMPRESSION = 4


def _files(root: Path) -> dict[str, Path]:
    return {str(path.relative_to(root)): path for path in sorted(root.rglob("*")) if path.is_file()}


def _mode(path: Path) -> int:
    return 0o755 if os.access(path, os.X_OK) else 0o644


def write_archive(tree: Path, version: str, folder: Path) -> None:
    name = f"hone-{version}-linux-x86_64"
    with (
        gzip.GzipFile(folder / f"{name}.tar.gz", "wb", _COMPRESSION, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for place, path in _files(tree).items():
            entry = tarfile.TarInfo(f"{name}/{place}")
            entry.size, entry.mode = path.stat().st_size, _mode(path)
            with path.open("rb") as content:
                archive.addfile(entry, content)


def write_wheel(tree: Path, version: str, folder: Path) -> None:
    info = f"hone-{version}.dist-info"
    sources = Path("bindings/python/hone")
    files = {
        f"hone/{path.name}": path for path in [*sorted(sources.glob("*.py")), sources / "py.typed"]
    }
    files |= {f"hone/native/{place}": path for place, path in _files(tree).items()}
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(folder / f"hone-{version}-{metadata.TAG}.whl", "w") as wheel:

        def add(place: str, content: bytes, mode: int = 0o644) -> None:
            entry = zipfile.ZipInfo(place)
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, _COMPRESSION)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            rows.writerow([place, f"sha256={digest.decode()}", len(content)])

        for place, path in files.items():
            add(place, path.read_bytes(), _mode(path))
        for place, text in metadata.dist_info(version).items():
            add(f"{info}/{place}", text.encode())
        rows.writerow([f"{info}/RECORD", "", ""])
        add(f"{info}/RECORD", record.getvalue().encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("provider", type=Path)
    parser.add_argument("python_helpers", type=Path)
    parser.add_argument("prefixes", type=Path, help="a file that names the environments")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    prefixes = map(Path, arguments.prefixes.read_text("utf-8").splitlines())
    build = Build(arguments.program, arguments.provider, arguments.python_helpers, *prefixes)
    with TemporaryDirectory() as tree:
        try:
            write_tree(build, Path(tree))
        except PackagingError as error:
            sys.exit(str(error))
        write_wheel(Path(tree), build.version(), arguments.folder)
        write_archive(Path(tree), build.version(), arguments.folder)


if __name__ == "__main__":
    main()
