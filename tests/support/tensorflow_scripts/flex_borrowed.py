"""Usage: flex_borrowed.py FOLDER INPUT NAME...  Runs the models of flex_models.py on edge, with TensorFlow beside it.

It records what each NAME gives on our interpreter, and what the verdicts' reference gives for the LSTM on INPUT.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from flex_runs import plain, run_twice

import edgeagent
from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import Environment
from edgeagent.model.file import ModelFile
from edgeagent.plan import Config, Part, Plan
from edgehost.verify import stock

folder, steps, names = Path(sys.argv[1]), np.load(sys.argv[2]), sys.argv[3:]

# The second interpreter must not see the variables of the first.
recorded = {
    name: [
        run_twice(edgeagent.Interpreter, folder / f"{name}.full.tflite", backend=backend)
        for backend in ("numpy", "cpu")
    ]
    for name in names
}
plan = Plan("", (Part(Config("joined")),))
with stock.prepare(plan, ModelFile.open(folder / "lstm.tflite"), Environment()) as kernel:
    outputs = [plain(to_array(value)) for value in kernel.run([to_value(steps)])]
    recorded["joined"] = outputs, kernel.evidence.refusals
(folder / "borrowed.pickle").write_bytes(pickle.dumps(recorded))
