"""Creates a conda environment on a machine that has no micromamba."""

import argparse
import asyncio
import os
import re
import sys
from pathlib import Path

import rattler


def match_spec(pin: str) -> str:
    """Respells NAME=VERSION=BUILD, which rattler does not read, as NAME VERSION.* BUILD."""
    return re.sub(r"^([^=]+)=([^=]+)=", r"\1 \2.* ", pin)


async def install(cache: Path, platform: str, prefix: Path, pins: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [match_spec(pin) for pin in pins],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[platform, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        platform=rattler.Platform(platform),
        execute_link_scripts=platform == "linux-64",
        show_progress=sys.stderr.isatty(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="where to keep downloads")
    parser.add_argument("platform", help="conda's name, such as linux-64")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("pins", nargs="+")
    arguments = parser.parse_args()
    status = 0
    try:
        asyncio.run(install(arguments.cache, arguments.platform, arguments.prefix, arguments.pins))
    except Exception as error:  # rattler's errors have no base class of their own.
        print(error, file=sys.stderr)
        status = 1
    # rattler's threads may still be calling into Python, and would crash a normal shutdown.
    os._exit(status)


if __name__ == "__main__":
    main()
