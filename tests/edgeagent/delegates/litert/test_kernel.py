"""Models that LiteRT's C API mishandles, and misuse of a kernel."""

import resource
import struct

import flatbuffers
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.arrays import to_value
from edgeagent.errors import InputError, ModelError, Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Node, SignatureDef, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import save_model, write_model
from edgeagent.values import Value
from support.child import in_child
from support.classic import conv_model, run, sample, stock_outputs
from support.litert import add, delegate, floats, graph_file, numbers, offset_graph, where_file
from support.models import constant, dense_model

both = pytest.mark.parametrize("backend", ["cpu", "builtin"])
same = np.testing.assert_array_equal


def outputs_of(backend, model, *arrays):
    with delegate(backend).prepare(model) as kernel:
        return run(kernel, arrays)


@both
def test_follows_the_shapes_of_its_inputs(backend):
    model = write_model(conv_model())
    kernels = "AUTO" if backend == "cpu" else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    with delegate(backend).prepare(model) as kernel:
        for batch in (1, 5, 2, 2, 1):
            arrays = [np.random.default_rng(batch).random((batch, 8, 8, 4), np.float32)]
            np.testing.assert_equal(run(kernel, arrays), stock_outputs(model, arrays, kernels))
            assert kernel.output_shapes() == [(batch, 10)]


@both
def test_a_refused_shape_is_explained_and_leaves_the_kernel_usable(backend):
    with delegate(backend).prepare(write_model(Model([offset_graph(1, 2, 3)]))) as kernel:
        with pytest.raises(Unsupported, match=r"inputs of shape \[2, 4\]: .*failed to prepare"):
            run(kernel, [numbers(2, 4)])
        same(run(kernel, [numbers(2, 3)])[0], numbers(2, 3) + 1)


def test_a_stand_in_shape_that_the_nodes_refuse_can_be_resized():
    graph = offset_graph(1, 2, 3)
    graph.tensors[0] = Tensor("x", "float32", (1, 2), shape_signature=(-1, -1))
    same(outputs_of("cpu", write_model(Model([graph])), numbers(4, 3))[0], numbers(4, 3) + 1)


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(0, 3), max_size=10).map(tuple), min_size=1, max_size=4))
def test_any_sequence_of_ranks_and_empty_shapes(shapes):
    unranked = [Tensor(name, "float32", (), has_rank=False) for name in "xy"]
    with delegate().prepare(graph_file(unranked, [Node("SIGN", (0,), (1,))], (0,), (1,))) as kernel:
        for shape in shapes:
            array = np.asarray(numbers(*shape) - 2)
            same(run(kernel, [array])[0], np.sign(array), strict=True)


@both
@pytest.mark.parametrize("rank", [9, 40])
def test_ranks_above_eight_anywhere(backend, rank):
    wide = (2, 3) + (1,) * (rank - 2)
    tensors = [floats("x", 6), constant("shape", np.array(wide, np.int32)), floats("wide", *wide)]
    tensors += [constant("flat", np.array([6], np.int32)), floats("y", 6)]
    nodes = [Node("RESHAPE", (0, 1), (2,)), Node("RESHAPE", (2, 3), (4,))]
    same(outputs_of(backend, graph_file(tensors, nodes, (0,), (4,)), numbers(6))[0], numbers(6))
    same(outputs_of(backend, graph_file(tensors, nodes[:1], (0,), (2,)), numbers(6))[0], numbers(*wide))
    same(outputs_of(backend, graph_file(tensors, nodes[1:], (2,), (4,)), numbers(*wide))[0], numbers(6))


@both
def test_an_output_whose_size_depends_on_the_data(backend):
    with delegate(backend).prepare(where_file()) as kernel:
        assert kernel.output_shapes() is None
        for bits in ("01010", "11111", "00000", "10000"):
            mask = np.array([bit == "1" for bit in bits])
            same(run(kernel, [mask])[0], np.argwhere(mask), strict=True)


@both
def test_a_shape_that_is_itself_an_input(backend):
    tensors = [floats("x", 12), Tensor("shape", "int32", (2,)), floats("shaped", 1, 1), floats("y", 1, 1)]
    model = graph_file(tensors, [Node("RESHAPE", (0, 1), (2,)), add(2, 2, 3)], (0, 1), (3, 2))
    with delegate(backend).prepare(model) as kernel:
        for shape in ((3, 4), (2, 6), (2, 6), (12, 1)):
            doubled, shaped = run(kernel, [numbers(12), np.array(shape, np.int32)])
            same(shaped, numbers(*shape), strict=True)
            same(doubled, 2 * numbers(*shape), strict=True)


@both
@pytest.mark.parametrize("signed", [False, True])
def test_outputs_that_are_inputs_constants_or_listed_twice(backend, signed):
    signatures = [SignatureDef("s", 0, {"x": 0}, {"a": 2, "b": 0, "c": 1, "d": 2})] * signed
    graph = offset_graph(10, 3)
    graph.outputs = (2, 0, 1, 2)
    with delegate(backend).prepare(write_model(Model([graph], signatures))) as kernel:
        for x in (numbers(3), numbers(2, 3)):
            np.testing.assert_equal(run(kernel, [x]), [x + 10, x, np.full(3, 10), x + 10])


def test_an_unpacked_constant_is_right_after_a_resize_or_refused():
    """Stock LiteRT returns uninitialised memory for it under XNNPACK."""
    tensors = [
        floats("x", 2),
        constant("half", np.array([1, 2], np.float16)),
        floats("full", 2),
        floats("y", 2),
    ]
    model = graph_file(tensors, [Node("DEQUANTIZE", (1,), (2,), version=3), add(0, 2, 3)], (0,), (3, 2))
    with delegate("builtin").prepare(model) as kernel:
        for x in (numbers(2), numbers(3, 2)):
            np.testing.assert_equal(run(kernel, [x]), [x + numbers(2), numbers(2)])
    with pytest.raises(Unsupported, match="never write the output 'full'"):
        delegate("cpu").prepare(model)


def test_strings_of_any_length_in_and_out():
    tensors = [
        Tensor("words", "string", (2,)),
        Tensor("which", "int32", (1,)),
        Tensor("picked", "string", (1,)),
    ]
    model = graph_file(tensors, [Node("GATHER", (0, 1), (2,), schema.GatherOptionsT())], (0, 1), (2, 0))
    with delegate().prepare(model) as kernel:
        for words in ([b"a", b""], [b"x" * 70_000, "é\0".encode()], [b"one", b"two", b"three"]):
            picked, echoed = run(kernel, [np.array(words, object), np.array([1, 0], np.int32)])
            assert (picked.tolist(), echoed.tolist()) == ([words[1], words[0]], words)


@pytest.mark.parametrize(
    "signatures",
    [
        [SignatureDef("s", 0, {}, {"y": 2})],
        [SignatureDef("s", 0, {"x": 0}, {"y": 2, "extra": 1})],
        [SignatureDef("s", 0, {"x": 1}, {"y": 0})],
        [SignatureDef("", 0, {"x": 0}, {"y": 2})],
        [SignatureDef("s", 1, {"x": 0}, {"y": 2})],
    ],
)
def test_signatures_that_do_not_match_the_main_subgraph(signatures):
    model = write_model(Model([offset_graph(1, 3), offset_graph(2, 3)], signatures))
    same(outputs_of("cpu", model, numbers(3))[0], numbers(3) + 1)


@pytest.mark.parametrize("names", [("x", "x", "a", "b"), ("a", "b", "y", "y"), ("", "input0", "output1", "")])
def test_ports_of_one_name_in_a_model_with_no_signature(names):
    """The converter names every DEQUANTIZE of a tensor alike, so a cut can have such outputs."""
    model = graph_file([floats(name, 3) for name in names], [add(0, 1, 2), add(2, 1, 3)], (0, 1), (2, 3))
    x = numbers(3)
    same(in_child(lambda: outputs_of("cpu", model, x, 10 * x)), [11 * x, 21 * x])


def test_each_signature_keeps_its_own_shapes_and_inputs():
    signatures = [SignatureDef(key, number, {"x": 0}, {"y": 2}) for key, number in (("a", 1), ("b", 0))]
    with delegate().prepare(
        write_model(Model([offset_graph(1, 3), offset_graph(2, 3)], signatures)), "a"
    ) as kernel:
        same(run(kernel, [numbers(4, 3)])[0], numbers(4, 3) + 2)
        kernel.select("b")
        same(run(kernel, [numbers(3)])[0], numbers(3) + 1)
        kernel.select("a")
        kernel.invoke()
        assert bytes(kernel.read(0).data) == (numbers(4, 3) + 2).tobytes()


@pytest.mark.parametrize("from_file", [False, True])
def test_variable_tensors_keep_state_until_reset_and_the_bytes_stay_as_they_were(tmp_path, from_file):
    """An RNN cell that adds its input to its state. This pins that LiteRT does not copy a model's buffer."""
    identity = np.eye(2, dtype=np.float32)
    tensors = [
        floats("x", 1, 2),
        constant("w", identity),
        constant("r", identity),
        constant("b", identity[0] * 0),
    ]
    tensors += [Tensor("state", "float32", (1, 2), is_variable=True), floats("y", 1, 2)]
    model = graph_file(tensors, [Node("RNN", (0, 1, 2, 3, 4), (5,), schema.RNNOptionsT())], (0,), (5, 4))
    original = bytes(model.data)
    if from_file:
        (tmp_path / "m.tflite").write_bytes(original)
        model = ModelFile.open(tmp_path / "m.tflite")
    with delegate().prepare(model) as kernel:
        for _ in range(2):
            for step in (1, 2, 3):
                np.testing.assert_equal(run(kernel, [numbers(1, 2)]), [numbers(1, 2) * step] * 2)
            kernel.reset()
    assert model.data == original


def test_a_model_beyond_2_gb_is_not_copied(tmp_path):
    """The file is sparse, and all but its last row stay zero. Its output's size depends on the data."""
    rows, width = 2**19 + 2**10, 1024
    tensors = [Tensor("mask", "bool", (1,)), Tensor("where", "int64", (1, 1)), Tensor("row", "int32", (1,))]
    tensors += [Tensor("table", "float32", (rows, width), b"\0" * 16), floats("y", 1, width)]
    nodes = [Node("WHERE", (0,), (1,)), Node("EMBEDDING_LOOKUP", (2, 3), (4,))]
    small = schema.ModelT.InitFromPackedBuf(bytes(graph_file(tensors, nodes, (0, 2), (1, 4)).data))
    small.buffers[small.subgraphs[0].tensors[3].buffer] = schema.BufferT(offset=4096, size=4 * rows * width)
    builder = flatbuffers.Builder()
    builder.Finish(small.Pack(builder), b"TFL3")
    with open(tmp_path / "large.tflite", "wb") as file:
        file.write(builder.Output())
        file.seek(4096 + 4 * (rows - 1) * width)
        file.write(numbers(width).tobytes() + bytes(16))

    def child():
        before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model = ModelFile.open(tmp_path / "large.tflite")
        _, row = outputs_of("cpu", model, np.array([True]), np.array([rows - 1], np.int32))
        return row.copy(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb

    row, grown_kb = in_child(child)
    same(row, numbers(1, width))
    assert grown_kb < 200_000


def test_a_damaged_flatbuffer_is_a_bad_input():
    model = write_model(dense_model())
    data = bytearray(model.data)
    struct.pack_into("<I", data, model.root().item(2, 0, "subgraph").item(3, 1, "node").field(1), 2**30)
    with pytest.raises(ModelError, match="damaged"):
        delegate().prepare(ModelFile(data))


def test_a_model_outlives_its_file_being_replaced(tmp_path):
    path = tmp_path / "m.tflite"
    save_model(dense_model(0), path)
    model = ModelFile.open(path)
    save_model(dense_model(1), path)
    np.testing.assert_equal(outputs_of("cpu", model, *sample(model)), stock_outputs(model, sample(model)))


@pytest.mark.parametrize(
    "value",
    [
        to_value(np.zeros((1, 8), np.int32)),
        to_value(np.zeros((8, 1), np.float32)),
        Value("float32", (1, 8), bytes(31)),
    ],
)
def test_a_value_that_does_not_fit_is_refused(value):
    cause = r"'input' takes float32 of shape \[1, 8\]"
    with delegate().prepare(write_model(dense_model())) as kernel, pytest.raises(InputError, match=cause):
        kernel.write(0, value)


def test_a_closed_kernel_refuses_work_and_its_outputs_stay_readable():
    model = write_model(dense_model())
    with delegate().prepare(model) as kernel:
        outputs = run(kernel, sample(model))
    with pytest.raises(InputError, match="closed"):
        kernel.invoke()
    kernel.close()
    np.testing.assert_equal(outputs, stock_outputs(model, sample(model)))
