"""A worker process on a device, seen from the host."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

from edgeagent.delegates import Event
from edgeagent.errors import LinkError, MissingPart, WorkerError
from edgeagent.model.file import ModelFile, Signature
from edgeagent.plan import Config, Part, Plan
from edgeagent.protocol import Frame, Header, garbled, pack_values
from edgeagent.values import Bytes, Value
from edgehost.device.kernel import RemoteKernel, are_text

if TYPE_CHECKING:
    from edgehost.device.connected import Device

COMPILE_TIMEOUT_S = 300.0  # A phone's first GPU compile can take minutes.
RUN_TIMEOUT_S = 60.0

_COMPILING_OPS = {"prepare", "supported", "profile"}
_LATE_PARTS = ("numpy", "schema")  # A job may turn out to need these only once it runs.
_ids = itertools.count(1)


class Worker:
    """Holds one kernel at a time. The process starts on first use, and again after it has died."""

    def __init__(
        self, device: Device, timeout_s: float | None = None, folders: dict[str, str] | None = None
    ) -> None:
        """With `folders`, such as a deployment's, those runtime parts are used in place of today's."""
        self._fixed_folders = folders
        self._device = device
        self._timeout_s = timeout_s
        self._id: int | None = None
        self._library_folder: str | None = None
        self._has_run = False
        self._extra_parts: list[str] = []
        self.folders: dict[str, str] = {}  # The runtime parts that the last job needed.

    def start(self) -> None:
        """Start the process now, so that its imports overlap other work."""
        self._start(self._library_folder)

    def prepare(
        self, model: ModelFile | str, plan: Plan, *, cache: bool = False, store: bool = True
    ) -> RemoteKernel:
        """With `cache`, the delegate cache is used. Without `store`, the model is piped and not kept."""
        payload = [] if store or isinstance(model, str) else [model.data]
        path = None if payload else self._device.upload(model)
        prepared = self._job("prepare", plan, payload, cache=cache, path=path, plan=plan.to_json())
        self._has_run = False
        kernel = RemoteKernel(self.request, prepared, self.close)
        if isinstance(model, ModelFile) and not _has_ports_of(model, plan, kernel.signature):
            raise garbled("it prepared another model than the one asked for")
        return kernel

    def describe(self, config: Config) -> Header:
        return self._job("describe", Plan("", (Part(config),)), config=asdict(config))

    def supported_nodes(self, model: ModelFile, config: Config, subgraph: int = 0) -> list[int]:
        return self._on_model("supported", model, config, subgraph=subgraph)["nodes"]

    def profile(
        self, model: ModelFile, config: Config, signature: str | None, inputs: Sequence[Value]
    ) -> list[Event]:
        values, payload = pack_values(inputs)
        reply = self._on_model("profile", model, config, payload, signature=signature, values=values)
        return [Event(**event) for event in reply["events"]]

    def header(self, op: str, **fields: Any) -> Header:
        """A request for this worker. Some drivers compile in the first inference, so it gets as long."""
        is_slow = op in _COMPILING_OPS or not self._has_run
        self._has_run = True
        limit_s = self._timeout_s or (COMPILE_TIMEOUT_S if is_slow else RUN_TIMEOUT_S)
        return {"op": op, "worker": self._id, "timeout_s": limit_s + fields.get("seconds", 0), **fields}

    def request(self, op: str, payload: Sequence[Bytes] = (), **fields: Any) -> Frame:
        link = self._device.link
        try:
            link.send(self.header(op, **fields), payload)
            return link.receive()
        except WorkerError:
            self.close()
            raise

    def close(self) -> None:
        """End the process. Closing a kernel does this too; preparing another model on it does not."""
        worker, self._id = self._id, None
        if worker is not None:
            with suppress(LinkError):
                self._device.link.ask("agent.stop_worker", id=worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _on_model(
        self, op: str, model: ModelFile, config: Config, payload: Sequence[Bytes] = (), **fields: Any
    ) -> Header:
        plan, path = Plan(model.sha256, (Part(config),)), self._device.upload(model)
        return self._job(op, plan, payload, path=path, model=model.sha256, config=asdict(config), **fields)

    def _job(
        self, op: str, needs: Plan, payload: Sequence[Bytes] = (), *, cache: bool = False, **fields: Any
    ) -> Header:
        """A request that names its environment. A part that turns out to be missing is installed."""
        while True:
            self.folders = self._fixed_folders or self._device.connection.folders(needs, self._extra_parts)
            self._start(self.folders.get("npu"))
            try:
                return self.request(
                    op, payload, environment=self._device.environment(self.folders, cache), **fields
                )[0]
            except MissingPart as error:
                part = error.details.get("part")
                if (
                    self._fixed_folders
                    or part not in _LATE_PARTS
                    or part in (*self.folders, *self._extra_parts)
                ):
                    raise
                self._extra_parts.append(part)

    def _start(self, library_folder: str | None) -> None:
        if library_folder != self._library_folder:
            self.close()
        if self._id is None:
            self._id, self._library_folder = next(_ids), library_folder
            self._device.link.ask("agent.start_worker", id=self._id, library_folder=library_folder)


def _has_ports_of(model: ModelFile, plan: Plan, found: Signature) -> bool:
    if plan.cut:
        from edgeagent.model.cut import cut_piece

        piece = cut_piece(model, plan.cut, plan.signature)
        return (len(found.inputs), len(found.outputs)) == (len(piece.inputs), len(piece.outputs))
    wanted = model.signature(plan.signature)
    has_inputs = (found.subgraph, len(found.inputs)) == (wanted.subgraph, len(wanted.inputs))
    return has_inputs and are_text(found.outputs) == are_text(wanted.outputs)
