"""Backends, each behind the `Delegate` interface and imported on first use."""

from importlib import import_module

from edgeagent.delegates.base import Delegate, Environment, Event, Evidence, Kernel
from edgeagent.errors import Unsupported
from edgeagent.flex import has_flex_operators
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Plan

__all__ = [
    "Delegate",
    "Environment",
    "Event",
    "Evidence",
    "Kernel",
    "create_delegate",
    "delegate_for",
    "prepare_plan",
]

_LITERT = "edgeagent.delegates.litert:LiteRtDelegate"
_CLASSIC = "edgeagent.delegates.classic:ClassicDelegate"
_NUMPY = "edgeagent.delegates.numpy:NumpyDelegate"

# By runtime, then by kind of backend.
_CLASSES = {
    "litert": {"cpu": _LITERT, "builtin": _LITERT, "gpu": _LITERT, "npu": _LITERT},
    "classic": {"cpu": _CLASSIC, "builtin": _CLASSIC, "gpu": _CLASSIC},
}
_ON_ANY_RUNTIME = {"nnapi": _CLASSIC, "external": _CLASSIC, "numpy": _NUMPY}


def delegate_class(config: Config) -> type[Delegate] | None:
    path = _ON_ANY_RUNTIME.get(config.kind) or _CLASSES.get(config.runtime, {}).get(config.kind)
    if path is None:
        return None
    module, name = path.split(":")
    return getattr(import_module(module), name)


def create_delegate(config: Config, environment: Environment | None = None) -> Delegate:
    kind = delegate_class(config)
    if kind is None:
        raise Unsupported(f"The {config.runtime} runtime has no backend {config.backend!r}.")
    return kind(config, environment or Environment())


def needs_flex_delegate(config: Config, environment: Environment, model: ModelFile) -> bool:
    """The classic runtime runs Flex nodes itself if it has the select-ops library, as it does in an app."""
    return has_flex_operators(model) and not (config.is_classic and "flex" in environment.folders)


def delegate_for(model: ModelFile, config: Config, environment: Environment) -> Delegate:
    """What runs all of this model on a backend."""
    if needs_flex_delegate(config, environment, model):
        from edgeagent.flex.beside import BesideFlex

        return BesideFlex(config, environment)
    return create_delegate(config, environment)


def prepare_plan(plan: Plan, model: ModelFile, environment: Environment | None = None) -> Kernel:
    environment = environment or Environment()
    if plan.is_whole:
        return delegate_for(model, plan.parts[0].config, environment).prepare(model, plan.signature)
    from edgeagent.interpreter.mixed import prepare_mixed

    return prepare_mixed(plan, model, environment)
