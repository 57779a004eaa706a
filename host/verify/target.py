"""Outputs that the user names as the right ones: arrays of their own, or those of another model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeagent.arrays import to_array, to_value
from edgeagent.errors import InputError, Unsupported
from edgeagent.model.file import ModelFile, Port
from edgeagent.samples import ARRAY_SUFFIXES, describe_ports, list_inputs, position_of
from edgeagent.values import Value
from edgehost.inputs.reader import load_arrays
from edgehost.inputs.tensors import dequantize, quantize
from edgehost.job import Job, open_model
from edgehost.results import Verdict
from edgehost.verify.judge import Judgement, as_array, judge_runs
from edgehost.verify.limits import MAX_ERROR, MAX_EXPORT_ERROR, Limits, default_limits
from edgehost.verify.reference import Reference
from edgehost.verify.runs import Feed, Run
from edgehost.verify.yardstick import Yardstick

Named = dict[int, np.ndarray]  # One sample's arrays, by the position of their outputs.


class Target:
    """`stock` is what the job's own model gives in stock LiteRT, if it runs there."""

    def __init__(
        self, name: str, reference: Reference, wanted: Sequence[Named], stock: Yardstick | None
    ) -> None:
        self._name = name
        self._positions = sorted(wanted[0])
        if any(sorted(named) != self._positions for named in wanted):
            raise InputError(
                f"The samples of {name} do not all have the same outputs. Give the same for each."
            )
        self._reference, self._stock = reference, stock
        roles = [reference.output_roles[position] for position in self._positions]
        runs = [[named[position] for position in self._positions] for named in (*wanted, wanted[0])]
        if stock:
            runs = [
                list(map(_shaped_like, run, self._own(own), strict=True))
                for run, own in zip(runs, stock.expected, strict=True)
            ]
        self._yardstick = Yardstick(roles, runs, stock.scores if stock else None)

    def judge(self, runs: Sequence[Run], backend: Judgement, limits: Limits) -> Judgement:
        """`backend` is the verdict against the model's own outputs, which leaves the export's error aside."""
        if self._stock is None:
            found = self._against(runs, limits)
            return replace(found, reason=found.reason and f"against {self._name}, {found.reason}")
        is_reduced = self._reference.is_quantized or self._reference.has_half_weights
        export_limits = replace(
            limits, rounding=MAX_ERROR if is_reduced else default_limits(False, False).rounding
        )
        export, total = self._against(self._stock.expected, export_limits), self._against(runs, export_limits)
        shares = {
            "export_relative_l2": export.error["relative_l2"],
            "backend_relative_l2": backend.error["relative_l2"],
        }
        export_l2, backend_l2 = (figure or 0.0 for figure in shares.values())
        split = (
            f"the model is {export_l2:.2g} from {self._name}, and the backend {backend_l2:.2g} from the model"
        )
        found = replace(backend, error=total.error | shares)
        failed = total if limits.max_error is not None else export
        if backend.verdict == Verdict.WRONG or failed.verdict not in (Verdict.WRONG, Verdict.IMPRECISE):
            if limits.max_error is not None and backend.verdict == Verdict.IMPRECISE:
                return replace(found, verdict=total.verdict, reason=split)
            return replace(found, reason="; ".join(filter(None, [backend.reason, split])))
        is_rounding = export.excess <= 1 or (is_reduced and export_l2 < MAX_EXPORT_ERROR)
        verdict = Verdict.IMPRECISE if is_rounding else Verdict.WRONG
        return replace(found, verdict=verdict, reason=f"{failed.reason}: {split}")

    def _against(self, runs: Sequence[Run], limits: Limits) -> Judgement:
        shaped = [
            list(map(_shaped_like, self._own(run), wanted, strict=True))
            for run, wanted in zip(runs, self._yardstick.expected, strict=True)
        ]
        return judge_runs(self._yardstick, shaped, limits)

    def _own(self, run: Run) -> Run:
        return [run[position] for position in self._positions]


def find_target(job: Job, reference: Reference, feed: Feed, stock: Yardstick | None) -> Target:
    if job.options.expected is not None:
        return Target("the expected outputs", reference, _expected(job), stock)
    other = open_model(job.options.reference or "")
    return Target(Path(other.label).name, reference, _outputs_of(other, job, reference, feed), stock)


def _expected(job: Job) -> list[Named]:
    given, names = job.options.expected, [sample.name for sample in job.samples.items]
    if isinstance(given, str | os.PathLike):
        files = {file.stem: file for file in list_inputs(Path(given), ARRAY_SUFFIXES)[0]}
        if len(files) == len(names) == 1 and Path(given).is_file():
            files = {names[0]: Path(given)}
        for name in set(names) - files.keys():
            raise InputError(f"{given} has no expected outputs for the input {name!r}. Add {name}.npz there.")
        return [_read(files[name], job.signature.outputs) for name in names]
    items = given if isinstance(given, list | tuple) else [given]
    if len(items) != len(names):
        raise InputError(
            f"There are {len(items)} expected outputs for {len(names)} checked inputs. "
            "Give one for each, and raise max_samples if there are more inputs."
        )
    return [_by_position(item, job.signature.outputs) for item in items]


def _read(path: Path, ports: Sequence[Port]) -> Named:
    try:
        return _by_position(load_arrays(path), ports)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _by_position(arrays: Any, ports: Sequence[Port]) -> Named:
    """Integers are stored values and floats are real numbers, as for inputs."""
    if not isinstance(arrays, Mapping):
        arrays = {"": arrays}
    if len(arrays) == len(ports) == 1:
        return {0: as_array(*arrays.values())}
    if not arrays or "" in arrays:
        raise InputError(
            f"The expected outputs need names. Give an .npz with some of: {describe_ports(ports)}."
        )
    return {position_of(name, ports, "output"): as_array(array) for name, array in arrays.items()}


def _outputs_of(model: ModelFile, job: Job, reference: Reference, feed: Feed) -> list[Named]:
    keys = [definition.key for definition in model.signature_defs]
    other = reference.of_model(model, job.signature.key if job.signature.key in keys else None)
    inputs = _paired(other.signature.inputs, job.signature.inputs, model.label)
    outputs = _paired(job.signature.outputs, other.signature.outputs, model.label)

    def converted(values: Sequence[Value]) -> list[Value]:
        return [
            _converted(values[source], job.signature.inputs[source], port)
            for source, port in zip(inputs, other.signature.inputs, strict=True)
        ]

    samples = [replace(sample, values=converted(sample.values)) for sample in feed.samples]
    carry = [(inputs.index(position), outputs[source]) for position, source in feed.carry]
    try:
        runs = other.run(Feed(samples, other.has_state, carry))
    except Unsupported as error:
        raise InputError(f"{model.label} is no use as a reference: {error}. Name another.") from None
    ports = other.signature.outputs
    return [{at: _real(run[source], ports[source]) for at, source in enumerate(outputs)} for run in runs]


def _paired(ports: Sequence[Port], others: Sequence[Port], label: str) -> list[int]:
    """For each port, the position of its twin: by signature name, by tensor name, by shape, or by order."""
    if len(ports) == len(others):
        for field in ("alias", "name", "shape"):
            keys, other_keys = ([getattr(port, field) for port in side] for side in (ports, others))
            if len(set(keys)) == len(keys) and set(keys) == set(other_keys):
                return list(map(other_keys.index, keys))
        return list(range(len(ports)))
    raise InputError(
        f"{label} does not match the model: one has {describe_ports(ports)}, the other {describe_ports(others)}. "
        "Name another export of the same network."
    )


def _converted(value: Value, port: Port, target: Port) -> Value:
    if (port.dtype, port.scales, port.zero_points) == (target.dtype, target.scales, target.zero_points):
        return value
    if "string" in (port.dtype, target.dtype):
        raise InputError(
            f"The reference takes {describe_ports([target])}, but the model {describe_ports([port])}."
        )
    return to_value(quantize(dequantize(to_array(value), port), target))


def _real(array: np.ndarray, port: Port) -> np.ndarray:
    return dequantize(array, port) if port.scales else array


def _shaped_like(array: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Axes of size one may be missing or spare."""
    return array.reshape(other.shape) if array.squeeze().shape == other.squeeze().shape else array
