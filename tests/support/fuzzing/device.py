"""Frames, and what the host's commands do with a device's replies.

The first byte picks raw frames or a command. For a command, the second picks one of the replies that a real
agent gave to it, the third whether to edit its header or its payload or to make it an error, and the rest how.
"""

import io
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import numpy as np

from edgeagent import errors
from edgeagent.arrays import to_array, to_value
from edgeagent.model.write import write_model
from edgeagent.protocol import Channel, pack_values, raise_if_error, unpack_values
from edgehost.bench.entries import Entry
from edgehost.bench.sweep import Sweep
from edgehost.deploy import deploy, manage
from edgehost.device.script import Script, run_script
from edgehost.diagnose.command import Diagnosis
from edgehost.inspection import Inspection
from edgehost.job import Job
from edgehost.options import Options
from edgehost.report.text import render_text
from edgehost.verify import Checker
from edgehost.verify.child import Child
from support.fuzzing.edits import edited
from support.fuzzing.model import labelled_model
from support.fuzzing.replay import record, replay
from support.models import dense_model

HEADER, PAYLOAD, ERROR = range(3)
_ERRORS = [name for name, kind in vars(errors).items() if isinstance(kind, type) and name != "Any"]
_OPTIONS = Options(backend="cpu", threads=1)
_INPUT = np.ones((1, 4), np.float32)


class Target:
    """Each `command_` method is recorded once, in this order, on a store that starts empty."""

    def __init__(self, folder):
        self._model, self._script = folder / "model.tflite", folder / "script.py"
        self._model.write_bytes(labelled_model().data)
        self._script.write_text("print('written'); open('note.txt', 'w').write('text')")
        self._job, self._child = Job.load(self._model, _OPTIONS), Child(None)
        self._outputs = folder / "outputs"
        self.out = self._outputs / "out"
        earlier = folder / "earlier.tflite"
        earlier.write_bytes(write_model(dense_model(width=4)).data)
        self.commands = {
            name.removeprefix("command_"): getattr(self, name) for name in vars(Target) if "command_" in name
        }
        self._home = mock.patch.dict(os.environ, EDGE_HOME=str(folder / "home"))
        with self._home:
            record(lambda phone: phone.deploy(earlier, "m", backend="cpu", threads=1))
            self.replies = {name: record(command) for name, command in self.commands.items()}

    def close(self):
        self._child.close()

    def seeds(self):
        stream = io.BytesIO()
        values, payload = pack_values([to_value(_INPUT), to_value(["a", "bc"])])
        Channel(stream, stream).send({"values": values}, payload)
        Channel(stream, stream).send({"error": "InputError", "message": "No.", "details": {}})
        return [b"\0" + stream.getvalue()] + [
            bytes([number, reply, HEADER, 0, 0, 0])
            for number, replies in enumerate(self.replies.values(), 1)
            for reply in range(len(replies))
        ]

    def run(self, data):
        number = data[0] % (len(self.commands) + 1) if len(data) > 3 else 0
        with suppress(errors.EdgeError):
            if number:
                name = list(self.commands)[number - 1]
                self.replay(name, _spoilt(self.replies[name], data[1], data[2] % 3, data[3:]))
            else:
                _read_frames(data[1:])

    def replay(self, name, replies):
        shutil.rmtree(self._outputs, ignore_errors=True)
        self.out.mkdir(parents=True)
        before = self._outputs.stat().st_mtime_ns
        try:
            with self._home:
                return replay(self.commands[name], replies)
        finally:
            assert self._outputs.stat().st_mtime_ns == before, (
                "Something was written beside the output folder."
            )

    def command_deploy(self, phone):
        return _shown(deploy(phone, self._job, Checker(self._job, self._child), "m"))

    def command_deploy_again(self, phone):
        return self.command_deploy(phone)

    def command_diagnose(self, phone):
        return _shown(Diagnosis(Checker(self._job, self._child), self.out).run(phone))

    def command_bench(self, phone):
        with Sweep(
            [Entry(self._model, replace(_OPTIONS, runs=8, profile=True, cool=0))], self._child
        ) as sweep:
            return _shown(sweep.on_device(phone))

    def command_status(self, phone):
        return _shown(manage.status(phone))

    def command_run(self, phone):
        return _shown(phone.run("m", [_INPUT, -_INPUT], self.out))

    def command_run_in_memory(self, phone):
        return _shown(phone.run(self._model, _INPUT))

    def command_interpreter(self, phone):
        interpreter = phone.interpreter(self._model)
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], _INPUT)
        interpreter.invoke()
        interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        return interpreter.get_signature_runner()(x=_INPUT)

    def command_inspect(self, phone):
        return Inspection(self._job.model).add_backends(phone, _OPTIONS)

    def command_exec(self, phone):
        return run_script(phone, Script.gather(self._script), Options(), self.out, io.BytesIO(), io.BytesIO())

    def command_rollback(self, phone):
        return _shown(manage.rollback(phone, "m"))


def _shown(report):
    report.to_json()
    return render_text(report)


def _spoilt(replies, number, kind, data):
    number %= len(replies)
    op, header, payload = replies[number]
    if kind == HEADER:
        header = edited(header, data)
    elif kind == PAYLOAD:
        start = int.from_bytes(data[:2], "little") % (len(payload) + 1)
        payload = payload[:start] + (data[2:] and data[2:] + payload[start + len(data[2:]) :])
    else:
        details = {"part": "numpy", "signal": "SIGSEGV", "log": ["line"], "node": 0}
        header = edited(
            {"error": _ERRORS[data[0] % len(_ERRORS)], "message": "", "details": details}, data[1:]
        )
    return [*replies[:number], [op, header, payload], *replies[number + 1 :]]


def _read_frames(data):
    channel = Channel(io.BytesIO(data), io.BytesIO())
    with suppress(EOFError):
        while True:
            header, payload = channel.receive()
            raise_if_error(header)
            for value in unpack_values(header.get("values"), payload):
                to_array(value)
