"""Adding up what the accelerators of a mixed plan really took."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from edgeagent.delegates.base import Evidence
from edgeagent.errors import Unsupported
from edgeagent.flex import BACKEND as FLEX_BACKEND
from edgeagent.interpreter.delegation import Delegation, Partition
from edgeagent.interpreter.executor import Executor
from edgeagent.interpreter.graph import Graph


def gather_evidence(executor: Executor, entry: Graph) -> Evidence:
    """Where there are accelerators, only they count. Flex nodes count for no backend but numpy."""
    total = executor.file.node_count
    partitions = _partitions(executor, entry)
    counted = [delegation for delegation in executor.delegations if delegation.is_accelerator]
    if not counted and any(map(_is_flex, executor.delegations)):
        counted = [delegation for delegation in executor.delegations if not _is_flex(delegation)]
    if not counted:
        runtimes = [partition.kernel.evidence.runtime for found in partitions.values() for partition in found]
        runtime = ", ".join(filter(None, dict.fromkeys([*runtimes, f"numpy {np.__version__}"])))
        return Evidence(total, total, list(range(len(entry.source.nodes))), _refusals(executor), runtime)
    accelerated = {
        graph: [partition for partition in found if partition.delegation in counted]
        for graph, found in partitions.items()
    }
    parts = [partition.kernel.evidence for found in accelerated.values() for partition in found]
    counts = [_count(found) for found in accelerated.values()]
    nodes = [_taken(partition) for partition in accelerated.get(entry, ())]
    first = parts[0] if parts else Evidence(total, 0)
    flex = [
        partition for found in partitions.values() for partition in found if _is_flex(partition.delegation)
    ]
    refusals = [*_refusals(executor), *(line for part in parts for line in part.refusals), *_flex_note(flex)]
    return Evidence(
        total,
        None if None in counts else sum(filter(None, counts)),
        None if None in nodes else sorted({number for taken in nodes for number in taken or ()}),
        list(dict.fromkeys(refusals)),
        first.runtime,
        first.api,
        first.driver,
        next((part.cache for part in parts if part.cache != "hit"), first.cache),
    )


def require_acceleration(executor: Executor, entry: Graph, delegations: Iterable[Delegation]) -> None:
    """Raise `Unsupported` if an accelerator among these took nothing."""
    active = {partition.delegation for found in _partitions(executor, entry).values() for partition in found}
    for delegation in delegations:
        if delegation.is_accelerator and delegation not in active:
            cause = next(iter(_refusals(executor)), "Each is constant, dynamic, stateful or a Flex operator.")
            raise Unsupported(f"{delegation.delegate.config.backend} took none of its nodes. {cause}")


def _is_flex(delegation: Delegation) -> bool:
    return delegation.delegate.config.backend == FLEX_BACKEND


def _flex_note(partitions: list[Partition]) -> list[str]:
    count = sum(len(partition.piece.nodes) for partition in partitions)
    sources = dict.fromkeys(
        name for partition in partitions for name in partition.kernel.evidence.runtime.split(", ")
    )
    return [f"Flex nodes ({count}) run on {' and '.join(sources)}"] if partitions else []


def _partitions(executor: Executor, entry: Graph) -> dict[Graph, list[Partition]]:
    partitions = defaultdict(list)
    # Without delegates, the graph is not prepared before its inputs have their real shapes.
    for graph, step in executor.reachable_steps(entry) if executor.delegations else ():
        if step.partition:
            partitions[graph].append(step.partition)
    return partitions


def _refusals(executor: Executor) -> list[str]:
    return [cause for graph in executor.graphs if graph.layout for cause in graph.layout.refusals()]


def _taken(partition: Partition) -> list[int] | None:
    """The nodes of a partition that its backend took, in the uncut model's numbers."""
    evidence, nodes = partition.kernel.evidence, partition.piece.nodes
    if evidence.nodes is not None:
        return evidence.renumbered(nodes).nodes
    return list(nodes) if evidence.delegated_nodes == evidence.total_nodes else None


def _count(partitions: list[Partition]) -> int | None:
    """The nodes taken from one subgraph and from those it claimed. A node carried twice counts once."""
    count = 0
    seen: set[int] = set()
    for partition in partitions:
        if partition.kernel.evidence.delegated_nodes is None:
            return None
        taken = _taken(partition)
        candidates = partition.piece.nodes if taken is None else taken
        count += max(partition.kernel.evidence.delegated_nodes - len(seen.intersection(candidates)), 0)
        seen.update(candidates)
    return count
