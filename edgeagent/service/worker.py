"""The worker: the only process that loads a driver, so a crash or a hang ends nothing else."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from edgeagent.delegates import (
    Delegate,
    Environment,
    Kernel,
    create_delegate,
    delegate_class,
    delegate_for,
    prepare_plan,
)
from edgeagent.errors import EdgeError, MissingPart, Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Plan
from edgeagent.protocol import Channel, Header, Reply, error_reply, pack_values, unpack_values
from edgeagent.service.cores import confine
from edgeagent.service.lifetime import die_with_parent, offer_self_to_oom_killer
from edgeagent.service.memory import memory_bytes
from edgeagent.values import Value

Prepare = Callable[[Plan, ModelFile, Environment], Kernel]

PART_OF_MODULE = {"numpy": "numpy", "flatbuffers": "schema", "ai_edge_litert": "schema"}

# Requests that are served by functions elsewhere, each taking the worker, the header and the payload.
_OTHER_OPS = {"time": "edgeagent.service.timing:time_runs", "usage": "edgeagent.service.timing:usage"}


def load_environment(described: Header) -> Environment:
    """The environment that a request or a deployment describes. Its Python parts become importable."""
    folders = {name: Path(folder) for name, folder in described["folders"].items()}
    for part in set(PART_OF_MODULE.values()) & folders.keys():
        if str(folders[part]) not in sys.path:
            sys.path.append(str(folders[part]))
    return Environment(folders, described["cache"] and Path(described["cache"]), described["build"])


class Worker:
    """Holds one kernel at a time. Each `op_` method serves the request of that name."""

    def __init__(self, prepare: Prepare) -> None:
        self._prepare = prepare
        self._model: ModelFile | None = None
        self._kernel: Kernel | None = None
        self._outputs: list[Value] = []
        self.idle_bytes: int | None = None  # Resident memory before the first model.
        self.first_inference_ms: float | None = None

    @property
    def kernel(self) -> Kernel:
        if self._kernel is None:
            raise Unsupported("No model is prepared in this worker.")
        return self._kernel

    def handle(self, header: Header, payload: memoryview) -> Reply:
        try:
            if header["op"] in _OTHER_OPS:
                module, name = _OTHER_OPS[header["op"]].split(":")
                return getattr(import_module(module), name)(self, header, payload)
            return getattr(self, "op_" + header["op"])(header, payload)
        except EdgeError as error:
            return error_reply(error)
        except MemoryError:
            return error_reply(Unsupported("The device has too little memory for this model and input."))
        except ModuleNotFoundError as error:
            if error.name not in PART_OF_MODULE:
                raise
            return error_reply(
                MissingPart(f"{error.name} is not installed.", part=PART_OF_MODULE[error.name])
            )

    def op_prepare(self, header: Header, payload: memoryview) -> Reply:
        """The model is a file on the device or, without a path, the payload."""
        self.op_close(header, payload)
        plan, environment = Plan.from_json(header["plan"]), load_environment(header["environment"])
        confine(plan)
        for part in plan.parts:
            delegate_class(part.config)  # Importing Python code is no part of a model's cost.
        self.idle_bytes, self.first_inference_ms = self.idle_bytes or memory_bytes("VmRSS"), None
        started = time.perf_counter()
        model = self._open(header, plan.model) if header["path"] else ModelFile(payload)
        self._kernel = self._prepare(plan, model, environment)
        init_ms = (time.perf_counter() - started) * 1e3
        described = {"evidence": asdict(self.kernel.evidence), "signature": asdict(self.kernel.signature)}
        return {"init_ms": init_ms, **described}, ()

    def op_select(self, header: Header, payload: memoryview) -> Reply:
        self.kernel.select(header["key"])
        return {"signature": asdict(self.kernel.signature)}, ()

    def op_run(self, header: Header, payload: memoryview) -> Reply:
        """`carry` lists (input, output) positions: such an input is not sent, but is the last output."""
        inputs = unpack_values(header["values"], payload)
        for position, source in sorted(header.get("carry", ())):
            state = self._outputs[source]
            inputs.insert(position, state._replace(data=bytes(state.data)))
        if header.get("reset"):
            self.kernel.reset()
        started = time.perf_counter()
        self._outputs = self.kernel.run(inputs)
        elapsed_ms = (time.perf_counter() - started) * 1e3
        self.first_inference_ms = self.first_inference_ms or elapsed_ms
        values, chunks = pack_values(self._outputs)
        return {"values": values, "elapsed_ms": round(elapsed_ms, 5)}, chunks

    def op_close(self, header: Header, payload: memoryview) -> Reply:
        kernel, self._kernel, self._outputs = self._kernel, None, []
        if kernel:
            kernel.close()
        return {}, ()

    def op_describe(self, header: Header, payload: memoryview) -> Reply:
        return _delegate(header).describe(), ()

    def op_supported(self, header: Header, payload: memoryview) -> Reply:
        nodes = _delegate(header).supported_nodes(self._open(header, header["model"]), header["subgraph"])
        return {"nodes": sorted(nodes)}, ()

    def op_profile(self, header: Header, payload: memoryview) -> Reply:
        inputs = unpack_values(header["values"], payload)
        model = self._open(header, header["model"])
        delegate = delegate_for(model, Config(**header["config"]), load_environment(header["environment"]))
        events = delegate.profile(model, header["signature"], inputs)
        return {"events": [asdict(event) for event in events]}, ()

    def _open(self, header: Header, sha256: str) -> ModelFile:
        """The model last used is kept, with whatever was parsed of it."""
        if self._model is None or self._model.sha256 != sha256:
            self._model = ModelFile.open(header["path"])
            self._model.sha256 = sha256
            self._model.label = "The model"
        return self._model


def _delegate(header: Header) -> Delegate:
    return create_delegate(Config(**header["config"]), load_environment(header["environment"]))


def serve(prepare: Prepare = prepare_plan) -> None:
    """Answer requests on the standard streams. The last argument of the process is its parent's id."""
    die_with_parent(int(sys.argv[-1]))
    offer_self_to_oom_killer()
    # Drivers print to standard output, so the frames move off it, and it joins the log.
    with open(os.dup(0), "rb") as reader, open(os.dup(1), "wb") as writer:
        os.dup2(2, 1)
        channel, worker = Channel(reader, writer), Worker(prepare)
        while True:
            try:
                request = channel.receive()
            except EOFError:
                return
            channel.send(*worker.handle(*request))


if __name__ == "__main__":
    serve()
