"""One virtual phone with a host's folders, models whose answers are known, and a search for what was left."""

import os
import shutil
import signal
from contextlib import ExitStack
from unittest import mock

import numpy as np

from edgeagent.locks import try_lock
from edgeagent.model.write import write_model
from edgeemulator import PhoneSpec, VirtualPhones
from edgeemulator.drivers import Accelerator
from edgeemulator.faults import inject
from edgehost.provision.android import ROOT
from support.mishaps.faults import ACCELERATOR
from support.mishaps.processes import descendants, with_variable
from support.models import dense_model

WIDTH = 160
SAMPLES = 60
_MARK = "EDGE_CAMPAIGN"


class Rig(ExitStack):
    """While it is open, this process's own environment leads to its phone."""

    def __init__(self, folder, api):
        super().__init__()
        self.folder, self.inputs = folder, folder / "inputs"
        self._temporary, self.cache = folder / "tmp", folder / "cache"
        for made in (self.inputs, self._temporary):
            made.mkdir(parents=True)
        self.samples = np.random.default_rng(0).standard_normal((SAMPLES, 1, WIDTH), np.float32)
        for number, sample in enumerate(self.samples):
            np.save(self.inputs / f"{number}.npy", sample)
        self.answers = {}  # For all samples, by the model's hash.
        self.paths = {}

        # A shell's background job ignores Ctrl-C, and the commands would inherit that.
        self.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        spec = PhoneSpec(api=api, gpu=False, nnapi=[Accelerator(ACCELERATOR)], storage_bytes=500 << 20)
        self._lab = self.enter_context(VirtualPhones([spec]))
        self.phone = self._lab.phones[0]
        self.root = self.phone.path(ROOT)
        own = self._lab.environment() | {"EDGE_CACHE": str(self.cache)}
        self.enter_context(mock.patch.dict(os.environ, own, clear=True))
        self.environment = own | {"TMPDIR": str(self._temporary), _MARK: str(folder)}

    def new_model(self):
        """Its hash. No device has seen it, so nothing is remembered of it."""
        model = dense_model(len(self.answers), WIDTH)
        file, graph, values = write_model(model), model.subgraphs[0], self.samples.astype(float)
        for node in graph.nodes:
            weights, bias = (
                np.frombuffer(graph.tensors[index].data, np.float32) for index in node.inputs[1:]
            )
            values = values @ weights.reshape(WIDTH, WIDTH).T + bias
        self.answers[file.sha256] = values
        self.paths[file.sha256] = self.folder / f"model{len(self.answers)}.tflite"
        self.paths[file.sha256].write_bytes(file.data)
        return file.sha256

    def is_right(self, model, number, output):
        return np.allclose(output, self.answers[model][number], rtol=1e-3, atol=1e-3)

    def mend(self):
        for remedy in ("plug", "free-disk", "rest"):
            inject(self.phone, remedy)
        self.phone.set_nnapi([Accelerator(ACCELERATOR)])
        self.phone.set_link_speed(None)

    def wipe(self, *, cache):
        shutil.rmtree(self.root, ignore_errors=True)
        if cache:
            shutil.rmtree(self.cache / "parts", ignore_errors=True)

    def phone_processes(self):
        return {pid: line for pid, line in descendants(self._lab._supervisor.pid).items() if ROOT in line}

    def leftovers(self):
        processes = self.phone_processes() | with_variable(_MARK, self.folder)
        files = [*self._temporary.iterdir(), *self.root.glob("staging/*"), *self.root.glob("incoming/*")]
        locks = list(self.root.glob("*.lock"))
        for top in (
            self.cache,
            self.folder / "out",
            *(path for path in self.root.glob("*/") if path.name != "parts"),
        ):
            files += [
                path
                for pattern in ("*.part", "*.partial", "*.staging", "tmp*")
                for path in top.rglob(pattern)
            ]
            locks += top.rglob("*.lock")
        return [
            *(f"process {line[:60]} ... {line[-100:]}" for line in processes.values()),
            *(f"file {path}" for path in files),
            *(f"lock {path}" for path in locks if _is_held(path)),
        ]


def _is_held(path):
    lock = try_lock(path)
    if lock:
        lock.close()
    return lock is None
