"""Measures how hone serves under load, and how its costs grow. Prints a table for each part."""

import argparse
import os
import tempfile

from tools.stress_benchmark import scaling, serving

PARTS = {"load": serving.under_load, "growth": serving.growth, "scaling": scaling.scaling}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark-stress", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"unknown part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["XDG_CACHE_HOME"] = folder
            print(f"## {name}\n\n{PARTS[name]()}\n", flush=True)


if __name__ == "__main__":
    main()
