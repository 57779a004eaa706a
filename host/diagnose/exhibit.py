"""The smallest model that shows a fault, with inputs and right outputs: what a bug report needs."""

from pathlib import Path

from edgeagent.arrays import to_value
from edgeagent.atomic import staged_file
from edgeagent.model.cut import cut_model
from edgeagent.model.write import write_model
from edgeagent.npy import write_npz
from edgehost.verify.inquiry import Fault
from edgehost.verify.pieces import Prober


def save_exhibit(prober: Prober, fault: Fault, folder: Path) -> dict[str, str]:
    """Writes model.tflite, inputs/ and expected/, which `edge compare` takes as they are."""
    reference = prober.reference
    piece = reference.cutter.piece(fault.nodes)
    model = write_model(cut_model(reference.model, prober.cut(piece), reference.key))
    signature = model.signature()
    paths = {"model": folder / "model.tflite", "inputs": folder / "inputs", "expected": folder / "expected"}
    sides = {"inputs": (signature.inputs, piece.inputs), "expected": (signature.outputs, piece.outputs)}
    for name, (ports, indices) in sides.items():
        paths[name].mkdir(parents=True, exist_ok=True)
        for run in range(len(prober.feed.samples)):
            values = (to_value(prober.trace[index][run]) for index in indices)
            write_npz(paths[name] / f"{run}.npz", {port.name: next(values) for port in ports})
    with staged_file(paths["model"]) as file:
        file.write(model.data)
    return {name: str(path) for name, path in paths.items()}
