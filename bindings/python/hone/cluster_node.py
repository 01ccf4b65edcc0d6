"""What the nodes of a Ray cluster run."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import program
from .program import Report, flags
from .version import __version__

_SECONDS_BETWEEN_UPDATES = 5.0


@dataclass
class Update:
    """All of a node's records so far. The last one has the report."""

    records: bytes
    progress: str = ""
    report: Report | None = None
    library: bytes | None = None


def export_records(database: list[str], folder: Path) -> bytes:
    program.run(["db", "export", *database, *flags(output=folder / "out.jsonl")])
    return (folder / "out.jsonl").read_bytes()


def import_records(database: list[str], folder: Path, records: bytes) -> Report:
    (folder / "in.jsonl").write_bytes(records)
    return program.run(["db", "import", *database, "--", str(folder / "in.jsonl")])


def describe() -> Report:
    """Nodes are alike if this is equal."""
    with TemporaryDirectory(prefix="hone-") as folder:
        empty = Path(folder, "empty.db")
        empty.touch()
        return {"hone": __version__, **program.run(["doctor", *flags(db=empty)])["host"]}


def _tune(
    model: bytes, records: bytes, words: list[str], shard: str | None
) -> Generator[Update, None, None]:
    """Tunes one share. With none, it times the whole network, and compiles it."""
    with TemporaryDirectory(prefix="hone-") as name:
        folder = Path(name)
        source, library = folder / "model.relay", folder / "model.so"
        source.write_bytes(model)
        database = flags(db=folder / "records.db")
        import_records(database, folder, records)
        goal = flags(shard=shard) if shard else flags(output=library, missing=True)
        command = ["tune", *words, *database, *goal, "--progress-lines", str(source)]
        due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
        with closing(program.follow(command)) as messages:
            while isinstance(message := next(messages), str):
                if (start := time.monotonic()) >= due:
                    yield Update(export_records(database, folder), progress=message)
                    # An export takes a core from the trials, so it gets a small share of the time.
                    due = start + max(_SECONDS_BETWEEN_UPDATES, 100 * (time.monotonic() - start))
        yield Update(
            export_records(database, folder),
            report=message,
            library=None if shard else library.read_bytes(),
        )


class Tuner:
    """An actor that is asked for each update. A task cannot stream them to a ray:// client."""

    def __init__(self, model: bytes, records: bytes, words: list[str], shard: str | None) -> None:
        self._updates = _tune(model, records, words, shard)

    def next_update(self) -> Update:
        return next(self._updates)

    def close(self) -> None:
        """Stops the tuner, and removes its files."""
        self._updates.close()
