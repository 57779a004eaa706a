"""The smallest model that shows a fault, with inputs and right outputs: what a bug report needs."""

from pathlib import Path

import numpy as np

from edgeagent.atomic import staged_file
from edgeagent.model.cut import cut_model
from edgeagent.model.file import Port
from edgeagent.model.write import write_model
from edgehost.verify.inquiry import Fault
from edgehost.verify.pieces import Prober
from edgehost.verify.runs import Run


def save_exhibit(prober: Prober, fault: Fault, folder: Path) -> dict[str, str]:
    """Writes model.tflite, inputs/ and expected/, which `edge compare` takes as they are."""
    reference = prober.reference
    piece = reference.cutter.piece(fault.nodes)
    model = write_model(cut_model(reference.model, prober.cut(piece), reference.key))
    signature = model.signature()
    paths = {"model": folder / "model.tflite", "inputs": folder / "inputs", "expected": folder / "expected"}
    for name, ports, indices in (
        ("inputs", signature.inputs, piece.inputs),
        ("expected", signature.outputs, piece.outputs),
    ):
        paths[name].mkdir(parents=True, exist_ok=True)
        for run in range(len(prober.feed.samples)):
            _save(paths[name] / f"{run}.npz", ports, [prober.trace[index][run] for index in indices])
    with staged_file(paths["model"]) as file:
        file.write(model.data)
    return {name: str(path) for name, path in paths.items()}


def _save(path: Path, ports: tuple[Port, ...], arrays: Run) -> None:
    named = {
        port.name: array.astype(bytes) if array.dtype == object else array
        for port, array in zip(ports, arrays, strict=True)
    }
    with staged_file(path) as file:
        np.savez(file, **named)
