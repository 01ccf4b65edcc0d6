"""Creates a conda environment on a machine that has no micromamba."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(cache: Path, prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        execute_link_scripts=True,
        show_progress=sys.stderr.isatty(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="where to keep downloads")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    arguments = parser.parse_args()
    status = 0
    try:
        asyncio.run(install(arguments.cache, arguments.prefix, arguments.specs))
    except Exception as error:  # rattler's errors have no base class of their own.
        print(error, file=sys.stderr)
        status = 1
    # rattler's threads may still be calling into Python, and would crash a normal shutdown.
    os._exit(status)


if __name__ == "__main__":
    main()
