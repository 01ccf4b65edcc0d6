"""The hooks of PEP 517, by which pip builds the wheel. They need only the standard library."""

import io
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

_NOT_SOURCE = re.compile(r"\.git|bazel-.*|__pycache__|\..*_cache|\.venv|dist")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's isolation would hide pip itself from set-up, which may need it.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    was_built = Path("bazel-bin").is_symlink()
    with TemporaryDirectory() as folder:
        try:
            subprocess.run(["tools/package", folder], check=True, env=environment)
        finally:
            # pip is about to delete its clone. The shared cache keeps what was compiled.
            if not was_built and Path("bazel-bin").is_symlink():
                subprocess.run(["tools/bazel", "clean", "--expunge"], check=False, env=environment)
        [wheel] = Path(folder).glob("*.whl")
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    [version] = re.findall(r'kHoneVersion = "(.*)"', Path("support/version.h").read_text("utf-8"))
    name = f"hone-{version}"

    def source_only(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if _NOT_SOURCE.fullmatch(Path(entry.name).name) else entry

    with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive:
        archive.add(".", name, filter=source_only)
        description = f"Metadata-Version: 2.1\nName: hone\nVersion: {version}\n".encode()
        entry = tarfile.TarInfo(f"{name}/PKG-INFO")
        entry.size = len(description)
        archive.addfile(entry, io.BytesIO(description))
    return f"{name}.tar.gz"
