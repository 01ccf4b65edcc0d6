"""Checks that no two headers define a type of the same name in the same namespace.

The linker merges their inline members without a word, and the program then corrupts memory.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

# clang-format leaves what is directly in a namespace unindented.
OPENING = re.compile(
    r"^(?:namespace ([\w:]+)|(?:struct|class|enum class) (\w+)(?: [^;{]*)?) \{", re.M
)


def types_in(text: str) -> Iterator[str]:
    namespace = ""
    for match in OPENING.finditer(text):
        if match[1]:
            namespace = match[1]
        else:
            yield f"{namespace}::{match[2]}"


def clashes(headers: Mapping[str, str]) -> list[str]:
    """Takes the text of each header by its path."""
    homes: defaultdict[str, list[str]] = defaultdict(list)
    for path, text in headers.items():
        for name in types_in(text):
            homes[name].append(path)
    return [f"{name} is defined in {' and '.join(at)}" for name, at in homes.items() if len(at) > 1]


def main(paths: list[str]) -> int:
    found = clashes({p: Path(p).read_text("utf-8-sig") for p in paths if p.endswith(".h")})
    for clash in found:
        print(clash, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
