"""From backends' configurations to an executor with their delegates applied."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from edgeagent.delegates import Delegate, Environment, create_delegate
from edgeagent.errors import InputError
from edgeagent.flex import has_flex_operators, is_flex
from edgeagent.interpreter.delegation import Delegation
from edgeagent.interpreter.executor import Executor
from edgeagent.model.effects import reachable_subgraphs
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Part

_NUMPY = Config("numpy")
_NUMPY_OPTIONS = ("precision", "dequantized", "flex")


def create_executor(
    file: ModelFile, signature: str | None, config: Config, environment: Environment, **settings: Any
) -> Executor:
    """An executor whose own kernels follow the options of a `numpy` configuration."""
    options: dict[str, Any] = config.options if config.kind == "numpy" else {}
    if unknown := options.keys() - _NUMPY_OPTIONS:
        raise InputError(f"numpy has no option {min(unknown)!r}. Choose from {', '.join(_NUMPY_OPTIONS)}.")
    executor = Executor(
        file,
        signature=signature,
        precision=options.get("precision", "float32"),
        dequantized=config.kind == "numpy" and config.switch("dequantized", default=False),
        **settings,
    )
    if has_flex_operators(file):
        _apply_flex(executor, config, environment)
    return executor


def _apply_flex(executor: Executor, config: Config, environment: Environment) -> None:
    from edgeagent.flex.delegate import FlexDelegate

    flex = FlexDelegate(config, environment, executor.resources.of_flex)
    for (subgraph, number), message in flex.refusals(executor.file).items():
        refusals = executor.graphs[subgraph].nodes.refusals
        if number in refusals:  # Else the user's own operator runs it.
            refusals[number] = message
    executor.add_delegate(flex)


def offer_everything(executor: Executor, delegate: Delegate) -> Delegation:
    """Terms for a native backend, which runs on its own CPU kernels what its accelerator leaves."""
    return Delegation(delegate, _all_but(executor, set()), may_refuse=True)


def executor_for_parts(
    file: ModelFile, signature: str | None, parts: Sequence[Part], environment: Environment
) -> Executor:
    """Each part gets its nodes. What one refuses goes to the part for the rest, then a CPU part, then numpy."""
    if len(parts) == 1 and (only := parts[0].config).is_accelerator and has_flex_operators(file):
        # The plan is for the whole model, in which the runtime's CPU runs what an accelerator leaves.
        parts = [
            *parts,
            Part(Config("cpu", only.threads, "classic" if only.is_classic else only.runtime), ()),
        ]
    rest = [part.config for part in parts if part.nodes is None]
    listed = [(part.config, set(part.nodes)) for part in parts if part.nodes is not None]
    configs = [*rest, *(config for config, _ in listed)]
    own = next((config for config in configs if config.kind == "numpy"), _NUMPY)
    threads = max(config.threads for config in (own, *configs))
    executor = create_executor(file, signature, replace(own, threads=threads), environment)
    named = _check_cover([nodes for _, nodes in listed], len(rest), len(executor.main.source.nodes))

    delegations = [
        Delegation(
            create_delegate(config, environment),
            _only(executor, nodes),
            carries=_all_but(executor, named - nodes),
            may_refuse=True,
        )
        for config, nodes in listed
        if config != own and nodes
    ]
    kept = {number for config, nodes in listed if config == own for number in nodes}
    takers = [config for config in rest if config != own]
    if own not in rest and all(config.is_accelerator for config in takers):
        takers += [config for config in configs if config.kind in ("cpu", "builtin")][:1]
    for config in takers:
        wants = _all_but(executor, named if config.is_accelerator else kept)
        delegations.append(Delegation(create_delegate(config, environment), wants, may_refuse=True))
    executor.set_delegations([*executor.delegations, *delegations])
    return executor


def _check_cover(node_sets: list[set[int]], rest_count: int, node_count: int) -> set[int]:
    named = set().union(*node_sets)
    if rest_count > 1 or len(named) < sum(map(len, node_sets)):
        raise InputError("Two parts of the plan have the same nodes. Give each node to one part.")
    if strays := named.difference(range(node_count)):
        raise InputError(f"The plan names node {min(strays)}, but the model has only {node_count} nodes.")
    if not rest_count and len(named) < node_count:
        missing = min(set(range(node_count)) - named)
        raise InputError(f"No part of the plan has node {missing}. Add a part for the remaining nodes.")
    return named


def _only(executor: Executor, nodes: set[int]) -> Callable[[int], Container[int]]:
    """These nodes of the main graph, and the subgraphs that they run."""
    main = executor.main
    called = reachable_subgraphs(executor.model, [main.source.nodes[number] for number in nodes])
    wanted: dict[int, Container[int]] = {n: range(len(executor.model.subgraphs[n].nodes)) for n in called}
    wanted[main.nodes.number] = nodes
    return lambda subgraph: wanted.get(subgraph, ())


def _all_but(executor: Executor, excluded: set[int]) -> Callable[[int], Container[int]]:
    """Every node but Flex ones, these of the main graph, and those of the subgraphs that these run."""
    others, subgraphs = _only(executor, excluded), executor.model.subgraphs
    return cache(
        lambda n: {i for i, node in enumerate(subgraphs[n].nodes) if i not in others(n) and not is_flex(node)}
    )
