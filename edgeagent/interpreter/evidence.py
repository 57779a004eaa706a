"""Adding up what the accelerators of a mixed plan really took."""

from collections import defaultdict

import numpy as np

from edgeagent.delegates.base import Evidence
from edgeagent.errors import Unsupported
from edgeagent.interpreter.delegation import Partition
from edgeagent.interpreter.executor import Executor
from edgeagent.interpreter.graph import Graph


def gather_evidence(executor: Executor, entry: Graph) -> Evidence:
    """Only accelerators count, where there is one. Raises `Unsupported` if one of them took nothing."""
    total = executor.file.node_count
    accelerators = [each for each in executor.delegations if each.delegate.config.is_accelerator]
    if not accelerators:
        return Evidence(total, total, list(range(len(entry.source.nodes))), runtime=f"numpy {np.__version__}")
    partitions: dict[Graph, list[Partition]] = defaultdict(list)
    for graph, step in executor.reachable_steps(entry):
        if step.partition and step.partition.delegation in accelerators:
            partitions[graph].append(step.partition)
    everyone = [partition for found in partitions.values() for partition in found]
    attempts = (
        attempt for graph in executor.graphs if graph.layout for attempt in graph.layout.attempts.values()
    )
    refusals = [attempt for attempt in attempts if isinstance(attempt, str)]
    for delegation in accelerators:
        if not any(partition.delegation is delegation for partition in everyone):
            cause = refusals[0] if refusals else "Each is constant, dynamic or stateful."
            raise Unsupported(f"{delegation.delegate.config.backend} took none of its nodes. {cause}")
    parts = [partition.kernel.evidence for partition in everyone]
    counts = [_count(found) for found in partitions.values()]
    nodes = [_taken(partition) for partition in partitions[entry]]
    return Evidence(
        total,
        None if None in counts else sum(filter(None, counts)),
        None if None in nodes else sorted({number for taken in nodes for number in taken or ()}),
        list(dict.fromkeys([*refusals, *(line for part in parts for line in part.refusals)])),
        parts[0].runtime,
        parts[0].api,
        parts[0].driver,
        next((part.cache for part in parts if part.cache != "hit"), "hit"),
    )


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
