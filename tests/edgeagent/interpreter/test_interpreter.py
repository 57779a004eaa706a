"""`edgeagent.Interpreter` and `phone.interpreter` behave as the wheel's `Interpreter` does."""

import inspect
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import edgeagent
from edgeagent.model.file import ModelFile
from support import corpus
from support.classic import sample
from support.graphs import WIDTH, Picky, Sketch, chain, infer, rows

DENSE = bytes(chain("dense", "TANH").data)


@pytest.fixture(params=["numpy", "cpu", "remote", pytest.param("phone", marks=pytest.mark.phone)])
def open_interpreter(request):
    """What a script writes in place of `tf.lite.Interpreter`."""
    if request.param in ("numpy", "cpu"):
        yield partial(edgeagent.Interpreter, backend=request.param)
    else:
        target = request.getfixturevalue("shared_local" if request.param == "remote" else "shared_phone")
        with target.connect() as phone:
            yield phone.interpreter


def assert_same(ours, theirs, where="result"):
    assert type(ours) is type(theirs), where
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), where
        for position, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{position}]")
    elif isinstance(theirs, np.ndarray | np.generic) and theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6, strict=True, err_msg=where)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True, err_msg=where)
    else:
        assert ours == theirs, where


def outcome(action, *arguments, **keywords):
    """The result, or which of LiteRT's two kinds of exception a script could catch."""
    try:
        return action(*arguments, **keywords)
    except (ValueError, RuntimeError) as error:
        # LiteRT counts the references to its interpreter, and a traceback holds some.
        return Raised(error.with_traceback(None))


class Raised:
    def __init__(self, error):
        self.error = error

    def __eq__(self, theirs):
        return isinstance(self.error, type(theirs.error))

    def __repr__(self):
        return repr(self.error)


def plain_script(open_interpreter):
    interpreter = open_interpreter(model_content=DENSE, num_threads=2)
    yield interpreter.get_input_details(), interpreter.get_output_details(), interpreter.get_signature_list()
    x, y = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    for count in (1, 3, 2):
        interpreter.resize_tensor_input(x, [count, WIDTH], strict=True)
        yield interpreter.get_input_details()
        interpreter.allocate_tensors()
        yield interpreter.get_output_details()
        for seed in range(2):
            interpreter.set_tensor(x, rows(count, seed))
            interpreter.invoke()
            yield interpreter.get_tensor(y), interpreter.get_tensor(x)
    interpreter.allocate_tensors()
    interpreter.invoke()
    yield interpreter.get_tensor(y), interpreter.get_tensor(1), interpreter.num_subgraphs()


def views_script(open_interpreter):
    interpreter = open_interpreter(model_content=DENSE)
    interpreter.resize_tensor_input(0, [2, WIDTH])
    interpreter.resize_tensor_input(3, [2, WIDTH])
    interpreter.allocate_tensors()
    source, result = interpreter.tensor(0), interpreter.tensor(3)
    for seed in range(2):
        source()[0] = rows(1, seed)
        source()[1].fill(0.5)
        yield interpreter.get_tensor(0)
        interpreter.invoke()
        yield result().copy()
    source().fill(1)
    interpreter.set_tensor(0, rows(2))
    interpreter.invoke()
    held = result()[0]
    yield held.copy(), outcome(interpreter.invoke), outcome(interpreter.allocate_tensors)
    del held
    yield interpreter.invoke()


def mistakes_script(open_interpreter):
    for keywords in (
        {},
        {"model_path": "no-such.tflite"},
        {"model_content": b"junk" * 10},
        {"model_content": DENSE[:200]},
        {"model_path": "m.tflite", "model_content": DENSE},
        {"model_content": DENSE, "num_threads": 0},
        {"model_content": DENSE, "num_threads": 1.5},
        {"model_content": DENSE, "experimental_op_resolver_type": "fast"},
    ):
        yield outcome(open_interpreter, **keywords)
    interpreter = open_interpreter(model_content=DENSE)
    yield (
        outcome(interpreter.invoke),
        outcome(interpreter.get_tensor, 3),
        outcome(interpreter.set_tensor, 0, rows(1)),
    )
    interpreter.allocate_tensors()
    for value in (rows(1).astype(float), rows(2), rows(1)[0], [[1, 2, 3, 4]], np.array([["a"] * 4])):
        yield str(outcome(interpreter.set_tensor, 0, value).error)
    for index in (99, -1):
        yield outcome(interpreter.get_tensor, index), outcome(interpreter.set_tensor, index, rows(1))
    yield outcome(interpreter.get_tensor, 0, 5), outcome(interpreter.get_tensor_details, 5)
    yield outcome(interpreter.get_signature_runner), outcome(interpreter.get_signature_runner, "other")
    for arguments in ((0, [1, 5], True), (0, [4], True), (99, [1]), (0, [[1, 4]])):
        yield outcome(interpreter.resize_tensor_input, *arguments)
    interpreter.resize_tensor_input(0, [2, WIDTH])
    yield outcome(interpreter.invoke)
    interpreter.resize_tensor_input(0, [1, 5])
    yield outcome(lambda: (interpreter.allocate_tensors(), interpreter.invoke()))
    yield infer(interpreter, [rows(2)])
    yield outcome(
        lambda: open_interpreter(model_content=bytes(chain("CUSTOM:MYSTERY").data)).allocate_tensors()
    )


def signatures_script(open_interpreter):
    """Two signatures that share a resource variable."""
    main = Sketch()
    x = main.input()
    y = main.remember(x, x)
    peek = main.inner()
    b, a = peek.input(), peek.input(())
    total = peek.node("ADD", peek.node("READ_VARIABLE", peek.handle(), shape=(1, WIDTH)), b)
    peek.builder.set_outputs([total, peek.node("NEG", a, shape=())])
    main.builder.set_outputs([y])
    main.builder.add_signature("step", {"x": x}, {"y": y})
    peek.builder.add_signature(
        "peek", {"b": b, "a": a}, dict(zip("zy", peek.builder.graph.outputs, strict=True))
    )
    file = main.builder.build()
    interpreter = open_interpreter(model_content=bytes(file.data))
    yield interpreter.get_signature_list(), interpreter._get_full_signature_list()
    step, peek = interpreter.get_signature_runner("step"), interpreter.get_signature_runner("peek")
    yield peek.get_input_details(), peek.get_output_details()
    for count in (1, 3):
        yield (
            step(x=rows(count, count)),
            peek(a=np.array(2, np.float32), b=rows(count)),
            interpreter.get_tensor(y),
        )
    yield outcome(step), outcome(step, z=rows(1))
    del step, peek
    interpreter.reset_all_variables()
    interpreter.invoke()
    yield interpreter.get_tensor(y)


def strings_script(open_interpreter):
    sketch = Sketch()
    words, chosen = sketch.input((-1,), "string"), sketch.input((2,), "int32")
    file = sketch.finish(sketch.node("GATHER", words, chosen, shape=(2,), dtype="string"))
    interpreter = open_interpreter(model_content=bytes(file.data))
    for words in (np.array(["a", "né", "ccc"]), np.array([b"x", b"", b"z\0z"], object)):
        yield infer(interpreter, [words, np.array([2, 1], np.int32)]), interpreter.get_output_details()


def intermediates_script(open_interpreter):
    resolver = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = open_interpreter(
        model_content=DENSE, experimental_preserve_all_tensors=True, experimental_op_resolver_type=resolver
    )
    yield interpreter._get_ops_details()
    infer(interpreter, [rows(3)])
    yield [interpreter.get_tensor(index) for index in range(4)], interpreter.get_tensor_details()[:4]


def state_script(open_interpreter):
    path = corpus.model("trained_lstm")
    interpreter = open_interpreter(model_path=path)
    for reset in (False, True, False):
        yield infer(interpreter, sample(ModelFile.open(path)))
        if reset:
            interpreter.reset_all_variables()


SCRIPTS = [
    plain_script,
    views_script,
    mistakes_script,
    signatures_script,
    strings_script,
    intermediates_script,
]


@pytest.mark.parametrize("script", [*SCRIPTS, pytest.param(state_script, marks=pytest.mark.corpus)])
def test_a_script_runs_with_one_line_changed(script, open_interpreter):
    assert_same(list(script(open_interpreter)), list(script(litert.Interpreter)))


def test_every_public_method_and_keyword_is_there():
    for name, method in inspect.getmembers(litert.Interpreter, inspect.isfunction):
        if not name.startswith("_"):
            assert list(inspect.signature(getattr(edgeagent.Interpreter, name)).parameters) == list(
                inspect.signature(method).parameters
            )
    defaults = {
        name: found.default for name, found in inspect.signature(litert.Interpreter).parameters.items()
    }
    edgeagent.Interpreter(**defaults | {"model_content": DENSE}).allocate_tensors()
    with pytest.raises(TypeError, match="num_thread"):
        edgeagent.Interpreter(model_content=DENSE, num_thread=2)


@pytest.mark.corpus
@corpus.each("stem", corpus.stems(runs=True))
def test_details_of_real_models_match(stem):
    ours, theirs = (
        edgeagent.Interpreter(corpus.model(stem), backend="numpy"),
        litert.Interpreter(corpus.model(stem)),
    )
    for subgraph in range(theirs.num_subgraphs()):
        # Some of LiteRT's kernels add scratch tensors after the file's own.
        details = ours.get_tensor_details(subgraph)
        assert_same(details, theirs.get_tensor_details(subgraph)[: len(details)])
    assert_same(ours.get_signature_list(), theirs.get_signature_list())
    native = edgeagent.Interpreter(corpus.model(stem))
    for interpreter in (ours, native, theirs):
        interpreter.allocate_tensors()
    for interpreter in (ours, native):
        assert_same(interpreter.get_output_details(), theirs.get_output_details())


def test_a_wholly_delegated_model_is_not_parsed(monkeypatch):
    monkeypatch.setattr(ModelFile, "read", None)
    interpreter = edgeagent.Interpreter(model_content=DENSE)
    infer(interpreter, [rows(3)])
    assert interpreter.evidence.runtime.startswith("LiteRT")


def test_the_executor_takes_over_from_a_whole_kernel_at_the_same_shapes():
    interpreter = edgeagent.Interpreter(model_content=DENSE)
    expected = infer(interpreter, [rows(3)])
    interpreter.executor.remove_delegates()
    interpreter.executor.add_delegate(Picky("TANH"))
    assert interpreter.get_input_details()[0]["shape"].tolist() == [3, WIDTH]
    assert_same(infer(interpreter, [rows(3)]), expected)
    assert interpreter.evidence.nodes == [1]


@pytest.mark.parametrize("backend", ["numpy", "cpu"])
def test_a_closed_interpreter_gives_no_outputs(backend):
    with edgeagent.Interpreter(model_content=DENSE, backend=backend) as interpreter:
        infer(interpreter, [rows(1)])
    with pytest.raises(ValueError, match="not allocated"):
        interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def test_an_input_in_the_other_byte_order_keeps_its_values():
    interpreter = edgeagent.Interpreter(model_content=DENSE)
    np.testing.assert_array_equal(infer(interpreter, [rows(2).astype(">f4")]), infer(interpreter, [rows(2)]))


@pytest.mark.parametrize("options", [{"precison": "float64"}, {"dequantized": "yes"}, {"precision": "fp16"}])
def test_a_mistaken_option_of_numpy_is_not_ignored(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        edgeagent.Interpreter(model_content=DENSE, backend="numpy", options=options)


def test_importing_the_package_loads_no_numpy():
    subprocess.run(
        [sys.executable, "-c", "import sys, edgeagent; assert 'numpy' not in sys.modules"], check=True
    )
