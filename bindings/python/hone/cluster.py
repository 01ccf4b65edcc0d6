"""Spreads the shards of a tuning run over a Ray cluster."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import cluster_node, program
from .cluster_node import Update, export_records, import_records
from .errors import ArgumentError, HoneError, HoneWarning
from .program import Report, flags
from .progress import Listener
from .sources import Options, SourceOptions, option_flags

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError as cause:
    raise HoneError("tuning on a cluster needs Ray; install hone[ray]") from cause

_SECONDS_TO_ANSWER = 60
_SECONDS_TO_STOP = 10
_NO_RECORDS = b'{"type":"hone-records","version":1}\n'


@dataclass(frozen=True)
class _Node:
    identity: str
    name: str
    cpus: float

    def _remote(self, code: Any, **settings: float) -> Any:
        here = NodeAffinitySchedulingStrategy(self.identity, soft=False)
        return ray.remote(code).options(**settings, scheduling_strategy=here)

    def describe(self) -> Any:
        return self._remote(cluster_node.describe, num_cpus=0, max_retries=0).remote()

    def start_tuner(self, *arguments: object) -> Any:
        """Taking every CPU keeps Ray's other tasks off the node while it measures."""
        return self._remote(cluster_node.Tuner, num_cpus=self.cpus).remote(*arguments)


@dataclass(frozen=True)
class _Job:
    node: _Node
    shard: str | None
    tuner: Any


def _warn(message: str) -> None:
    warnings.warn(message, HoneWarning, stacklevel=2)


def _reason(error: Exception) -> str:
    cause = getattr(error, "cause", None) or error
    return str(cause).strip().partition("\n")[0] or type(cause).__name__


@contextmanager
def _connected(address: str) -> Iterator[None]:
    if ray.is_initialized():  # The caller's own connection stays open.
        yield
        return
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ImportError, RuntimeError, ValueError) as cause:
        raise HoneError(f"cannot reach the cluster at {address}: {_reason(cause)}") from cause
    try:
        yield
    finally:
        ray.shutdown()


def _like_nodes() -> list[_Node]:
    """Those that are like this machine, or if there are none, those of the commonest kind."""
    nodes = [
        _Node(node["NodeID"], f"{node['NodeName']} ({node['NodeID'][:8]})", cpus)
        for node in ray.nodes()
        if node["Alive"] and (cpus := node["Resources"].get("CPU"))
    ]
    answers = {node: node.describe() for node in nodes}
    ray.wait(list(answers.values()), num_returns=len(answers), timeout=_SECONDS_TO_ANSWER)
    own = cluster_node.describe()
    kinds: dict[_Node, Report] = {}
    for node, answer in answers.items():
        try:
            kind = ray.get(answer, timeout=1)
        except ray.exceptions.RayError as error:
            _warn(f"node {node.name} is left out, since it cannot run hone: {_reason(error)}")
            continue
        if kind["hone"] == own["hone"]:
            kinds[node] = kind
        else:
            _warn(f"node {node.name} is left out, since it has hone {kind['hone']}")
    if not kinds:
        raise HoneError(f"no node of the cluster has a CPU to spare and hone {own['hone']}")
    found = list(kinds.values())
    chosen = own if own in found else max(found, key=found.count)
    for node, kind in kinds.items():
        if differences := [f"{key} {kind[key]}" for key in kind if kind[key] != chosen[key]]:
            _warn(f"node {node.name} is left out, since it differs in {', '.join(differences)}")
    return [node for node, kind in kinds.items() if kind == chosen]


def _stop(tuners: list[Any]) -> None:
    """Lets them remove their files, and frees their nodes."""
    if tuners:
        closings = [tuner.close.remote() for tuner in tuners]
        ray.wait(closings, num_returns=len(closings), timeout=_SECONDS_TO_STOP)
    for tuner in tuners:
        ray.kill(tuner)


class _Run:
    """Hands out work, and merges what comes back into the user's database."""

    def __init__(
        self, nodes: list[_Node], model: bytes, database: list[str], folder: Path, show: Listener
    ) -> None:
        self._idle = nodes
        self._model = ray.put(model)
        self._database = database
        self._folder = folder
        self._show = show
        self._running: dict[Any, _Job] = {}  # By the update that is awaited.

    def cancel(self) -> None:
        _stop([job.tuner for job in self._running.values()])

    def tune(self, words: list[str], shards: Sequence[str | None]) -> list[tuple[_Node, Update]]:
        waiting = list(shards)
        finished: dict[str | None, tuple[_Node, Update]] = {}
        while waiting or self._running:
            if waiting and self._idle:
                records = ray.put(export_records(self._database, self._folder))
            while waiting and self._idle:
                node, shard = self._idle.pop(), waiting.pop(0)
                tuner = node.start_tuner(self._model, records, words, shard)
                self._running[tuner.next_update.remote()] = _Job(node, shard, tuner)
            [answer], _ = ray.wait(list(self._running))
            job = self._running.pop(answer)
            try:
                update: Update = ray.get(answer)
            except ray.exceptions.RayError as error:
                ray.kill(job.tuner)
                self._lose(job.node, error)
                waiting.append(job.shard)
                continue
            if update.report is None:
                self._running[job.tuner.next_update.remote()] = job
            else:
                _stop([job.tuner])
                self._idle.append(job.node)
                finished[job.shard] = job.node, update
            import_records(self._database, self._folder, update.records)
            if update.report is None:
                self._show(f"{f'share {job.shard}' if job.shard else 'whole'} | {update.progress}")
        return [finished[shard] for shard in shards]

    def _lose(self, node: _Node, error: Exception) -> None:
        if isinstance(cause := getattr(error, "cause", None), ArgumentError):
            raise cause from None
        if not self._idle and not self._running:
            raise HoneError(f"the last node, {node.name}, failed: {_reason(error)}") from error
        _warn(f"node {node.name} is lost, and another will do its share: {_reason(error)}")


def _write_whole(path: Path, content: bytes) -> None:
    with TemporaryDirectory(prefix=".hone-", dir=path.parent) as folder:
        staged = Path(folder, path.name)
        staged.write_bytes(content)
        staged.chmod(0o755)
        staged.replace(path)


def _check_output(library: Path, model: str, options: Mapping[str, Any]) -> None:
    if library.is_dir() or not os.access(library.parent, os.W_OK):
        raise HoneError(f"cannot write {library}")
    used = [model, options.get("db"), options.get("params")]
    if library.resolve() in [Path(path).resolve() for path in used if path]:
        raise HoneError(f"cannot write {library}: the tuning reads it; give another name")


def tune_on_cluster(
    address: str,
    model: str,
    library: Path,
    search: list[str],
    options: Mapping[str, Any],
    show: Listener,
) -> Report:
    if options.get("device"):
        raise ArgumentError("give either a cluster or devices")
    _check_output(library, model, options)
    reading = {key: options[key] for key in options.keys() & SourceOptions.__annotations__.keys()}
    others = {key: options[key] for key in options.keys() - reading.keys() - {"db"}}
    words = search + option_flags(others, Options)
    database = flags(db=options.get("db"))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="hone-")))
        # One file with its weights, since the nodes may share no disk with this machine.
        whole = folder / "model.relay"
        reading_words = option_flags(reading, SourceOptions)
        program.run(["opt", *reading_words, *flags(output=whole), "--", model])
        import_records(database, folder, _NO_RECORDS)  # Creates it.
        location = program.run(["doctor", *database])["database"]["path"]

        stack.enter_context(_connected(address))
        nodes = _like_nodes()
        shards = [f"{number + 1}/{len(nodes)}" for number in range(len(nodes))]
        run = _Run(nodes, whole.read_bytes(), database, folder, show)
        stack.callback(run.cancel)
        shares = run.tune(words, shards)
        [(_, last)] = run.tune(words, [None])
    _write_whole(library, last.library or b"")
    report = last.report or {}
    report["library"] |= {"model": model, "output": str(library)}
    report["shares"] = [
        {"node": node.name, **{key: update.report[key] for key in ("trials", "ended_by")}}
        for node, update in shares
        if update.report
    ]
    report["trials"] += sum(share["trials"] for share in report["shares"])
    return report | {"model": model, "database": location}
