"""Runs libFuzzer, under ASan and UBSan, on what reads outside bytes: one reader to a core."""

import argparse
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.readers.seeds import SEEDS

LONGEST_INPUT = 16384


def fuzz(reader, options):
    """Whether it ran clean."""
    folder = options.folder / reader
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for seed in (seed for seed in SEEDS[reader]() if len(seed) <= LONGEST_INPUT):
        (folder / "corpus" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    limits = [f"-max_total_time={options.seconds}", f"-max_len={LONGEST_INPUT}", "-timeout=60"]
    command = [options.program, f"--reader={reader}", *limits, "-rss_limit_mb=4096"]
    variables = {"ASAN_OPTIONS": "allow_user_poisoning=0", "UBSAN_OPTIONS": "print_stacktrace=1"}
    with (folder / "log").open("w") as log:
        status = subprocess.call(
            [*command, f"-artifact_prefix={folder}/", folder / "corpus"],
            cwd=f"{options.program}.runfiles/hone",
            env=os.environ | variables,
            stderr=log,
        )
    ending = (folder / "log").read_text(errors="replace").splitlines()[-1]
    print(f"{reader}: {ending if status == 0 else f'FAILED; see {folder}/log'}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(prog="tools/dev/fuzz", description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=f"default: {', '.join(SEEDS)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: 600)")
    parser.add_argument("--folder", type=Path, help="for corpora, logs and failing inputs")
    parser.add_argument("--program", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := set(options.readers) - set(SEEDS):
        parser.error(f"unknown reader {', '.join(unknown)}; choose from {', '.join(SEEDS)}")
    options.folder = options.folder.resolve()
    os.chdir(Path(__file__).parents[3])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda reader: fuzz(reader, options), options.readers or SEEDS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
