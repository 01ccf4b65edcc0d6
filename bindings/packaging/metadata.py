"""What pyproject.toml says of the Python package, in the forms that a wheel has."""

from pathlib import Path
from typing import Any

import tomllib

TAG = "py3-none-manylinux_2_28_x86_64"


def _project() -> dict[str, Any]:
    project: dict[str, Any] = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    return project


def dist_info(version: str) -> dict[str, str]:
    """The files of the .dist-info folder, but for RECORD."""
    project = _project()
    fields = [
        ("Metadata-Version", "2.1"),
        ("Name", project["name"]),
        ("Version", version),
        ("Summary", project["description"]),
        ("Requires-Python", project["requires-python"]),
        ("Description-Content-Type", "text/markdown"),
        *(("Requires-Dist", need) for need in project["dependencies"]),
    ]
    for extra, needs in project["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{need}; extra == "{extra}"') for need in needs]
    groups = {"console_scripts": project["scripts"], **project["entry-points"]}
    return {
        "METADATA": "".join(f"{key}: {value}\n" for key, value in fields)
        + "\n"
        + Path(project["readme"]).read_text("utf-8"),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: hone\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": "".join(
            f"[{group}]\n" + "".join(f"{name} = {goal}\n" for name, goal in entries.items())
            for group, entries in groups.items()
        ),
    }
