"""The stand-in NNAPI driver, under Google's delegate and against stock LiteRT's reference kernels."""

import importlib.util
import os
import shutil
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.model.graph import Model, Node, Quantization, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgeemulator import EmulatorError
from edgeemulator.drivers import Accelerator, Latency, build_library
from support import classic
from support.classic import (
    assert_right,
    conv_model,
    delegate,
    run,
    run_once,
    sample,
    stock_outputs,
    with_nnapi,
)
from support.models import dense_model


@pytest.fixture(scope="module")
def nnapi(tmp_path_factory):
    return delegate(classic.environment(tmp_path_factory.mktemp("runtime")), "nnapi")


class OneOperator:
    """Builds a model of one node, with seeded weights and quantization."""

    def __init__(self, dtype, seed):
        self.dtype, self.random, self.graph = dtype, np.random.default_rng(seed), Subgraph()

    def activation(self, shape, scale):
        zero_point = int(self.random.integers(-20, 20)) + (128 if self.dtype == "uint8" else 0)
        quantization = None if self.dtype == "float32" else Quantization((scale,), (zero_point,))
        return self.graph.add_tensor(
            Tensor(f"t{len(self.graph.tensors)}", self.dtype, shape, None, quantization)
        )

    def weights_and_bias(self, shape, axis, *, per_channel):
        channels = shape[axis]
        if self.dtype == "float32":
            arrays = [self.random.standard_normal(size, np.float32) for size in (shape, channels)]
            quantizations = [None, None]
        else:
            zero_point = 128 if self.dtype == "uint8" else 0
            weights = (self.random.integers(-127, 128, shape) + zero_point).astype(self.dtype)
            arrays = [weights, self.random.integers(-999, 999, channels, np.int32)]
            scales = self.random.uniform(0.002, 0.01, channels if per_channel and self.dtype == "int8" else 1)
            quantizations = [
                Quantization(tuple(scales), (zero_point,) * len(scales), axis),
                Quantization(tuple(scales * INPUT_SCALE), (0,) * len(scales)),
            ]
        return tuple(
            self.graph.add_tensor(Tensor(name, array.dtype.name, array.shape, array.tobytes(), quantization))
            for name, array, quantization in zip(("weights", "bias"), arrays, quantizations, strict=True)
        )

    def finish(self, op, inputs, output_shape, options):
        output = self.activation(output_shape, 0.05)
        self.graph.nodes = [Node(op, inputs, (output,), options)]
        self.graph.inputs = tuple(index for index in inputs if self.graph.tensors[index].data is None)
        self.graph.outputs = (output,)
        return write_model(Model([self.graph]))


INPUT_SCALE = 1 / 64
SMALL = st.integers(1, 3)


def convolution(draw, builder, op, activation):
    taps, strides, dilations = (draw(st.tuples(SMALL, SMALL)) for _ in range(3))
    batch, size, depth, multiplier = (
        draw(SMALL),
        draw(st.integers(7, 10)),
        draw(st.integers(1, 11)),
        draw(SMALL),
    )
    is_valid = draw(st.booleans())
    spans = [(tap - 1) * dilation * is_valid for tap, dilation in zip(taps, dilations, strict=True)]
    height, width = (
        -((span - side) // stride) for span, side, stride in zip(spans, (size, 8), strides, strict=True)
    )
    channels = depth * multiplier
    if op == "CONV_2D":
        options, shape, axis = schema.Conv2DOptionsT(), (channels, *taps, depth), 0
    else:
        options, shape, axis = (
            schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier),
            (1, *taps, channels),
            3,
        )
    options.padding, options.fusedActivationFunction = int(is_valid), activation
    options.strideH, options.strideW = strides
    options.dilationHFactor, options.dilationWFactor = dilations
    image = builder.activation((batch, size, 8, depth), INPUT_SCALE)
    inputs = (image, *builder.weights_and_bias(shape, axis, per_channel=True))
    return builder.finish(op, inputs, (batch, height, width, channels), options)


def fully_connected(draw, builder, op, activation):
    rows, depth, units = draw(SMALL), draw(st.integers(1, 20)), draw(st.integers(1, 9))
    inputs = (
        builder.activation((rows, depth), INPUT_SCALE),
        *builder.weights_and_bias((units, depth), 0, per_channel=False),
    )
    return builder.finish(op, inputs, (rows, units), schema.FullyConnectedOptionsT(activation))


def addition(draw, builder, op, activation):
    full = draw(st.lists(st.integers(1, 4), min_size=1, max_size=4))
    shapes = [tuple(draw(st.sampled_from([size, 1])) for size in full) for _ in range(2)]
    shapes[1] = shapes[1][draw(st.integers(0, len(full) - 1)) :]
    inputs = (builder.activation(shapes[0], INPUT_SCALE), builder.activation(shapes[1], 0.03))
    return builder.finish(op, inputs, np.broadcast_shapes(*shapes), schema.AddOptionsT(activation))


BUILDERS = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": convolution,
    "FULLY_CONNECTED": fully_connected,
    "ADD": addition,
}


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
@pytest.mark.parametrize("op", BUILDERS)
@settings(max_examples=8)
@given(data=st.data())
def test_each_operator_equals_the_reference(nnapi, op, dtype, data):
    builder = OneOperator(dtype, data.draw(st.integers(0, 999)))
    model = BUILDERS[op](data.draw, builder, op, data.draw(st.integers(0, 3)))
    (output,), evidence = with_nnapi(lambda: run_once(nnapi, model, sample(model)))
    (expected,) = stock_outputs(model, sample(model), "BUILTIN_REF")
    assert evidence.nodes == [0]
    np.testing.assert_allclose(output.astype(float), expected, rtol=0, atol=1e-4 if dtype == "float32" else 1)


def test_crash_leaves_no_shared_memory(nnapi):
    model = write_model(conv_model())
    before = set(os.listdir("/dev/shm"))
    with pytest.raises(ChildProcessError, match="SIGSEGV"):
        with_nnapi(lambda: run_once(nnapi, model, sample(model)), [Accelerator(fault="crash")])
    assert not [name for name in set(os.listdir("/dev/shm")) - before if "-tmp-file" in name]


def test_hang(nnapi):
    model = write_model(conv_model())
    with pytest.raises(TimeoutError):
        with_nnapi(lambda: run_once(nnapi, model, sample(model)), [Accelerator(fault="hang")], timeout_s=1)


def test_miscompute_halves_the_chosen_operator(nnapi):
    model = write_model(conv_model())
    faulty = Accelerator(fault="miscompute", operator="FULLY_CONNECTED")
    (output,), _ = with_nnapi(lambda: run_once(nnapi, model, sample(model)), [faulty])
    assert_right([output * 2], model, sample(model))


@pytest.mark.parametrize("fault", ["refuse", "crash", "hang", "miscompute"])
def test_a_fault_spares_other_operators(nnapi, fault):
    model = write_model(dense_model())
    faulty = Accelerator(fault=fault, operator="CONV_2D")
    assert_right(with_nnapi(lambda: run_once(nnapi, model, sample(model)), [faulty])[0], model, sample(model))


def timed_runs(nnapi, latency, count):
    """Each run's wall time in ms, and the CPU time of all."""
    model = write_model(dense_model())

    def measure():
        with nnapi.prepare(model) as kernel:
            arrays, marks, cpu_s = sample(model), [time.perf_counter()], time.process_time()
            for _ in range(count):
                run(kernel, arrays)
                marks.append(time.perf_counter())
            return np.diff(marks) * 1000, (time.process_time() - cpu_s) * 1000

    return with_nnapi(measure, [Accelerator(latency=latency)])


def test_latency_is_slept_with_warmup_and_throttling(nnapi):
    latency = Latency(wait_ms=5, warmup_runs=2, warmup_factor=10, throttle_after_runs=12, throttle_factor=8)
    times_ms, cpu_ms = timed_runs(nnapi, latency, 14)
    assert all(times_ms >= [50] * 2 + [5] * 10 + [40] * 2)
    assert times_ms[2:12].min() < 40
    assert cpu_ms < times_ms.sum() / 4


def test_noise_goes_both_ways(nnapi):
    times_ms, _ = timed_runs(nnapi, Latency(wait_ms=20, noise_ms=19), 30)
    assert times_ms.min() < 20
    assert times_ms.max() > 30


@pytest.mark.parametrize(
    "make",
    [
        lambda: Accelerator("two words"),
        lambda: Accelerator(fault="explode"),
        lambda: Accelerator(operator="SOFTMAX"),
        lambda: Latency(wait_ms=-1),
        lambda: Latency(warmup_runs=1.5),
        lambda: build_library("npu"),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError):
        make()


def test_without_a_compiler_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_EMULATOR_HOME", str(tmp_path))
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(EmulatorError, match="pip install ziglang"):
        build_library("plugin")
