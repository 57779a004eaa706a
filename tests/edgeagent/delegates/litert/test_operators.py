import numpy as np
import pytest

from edgeagent.arrays import to_array, to_value
from edgeagent.errors import Unsupported
from edgeagent.model.graph import OMITTED, Node, Tensor
from support.classic import run
from support.litert import add, delegate, floats, graph_file, numbers


def between_adds(*custom_nodes):
    tensors = [floats(name, 4) for name in ("x", "doubled", "custom", "y")]
    return graph_file(tensors, [add(0, 0, 1), *custom_nodes, add(2, 2, 3)], (0,), (3,))


@pytest.mark.parametrize("backend", ["cpu", "builtin"])
def test_an_operator_gets_its_options_and_may_choose_its_shape(backend):
    def above(inputs, options):
        assert inputs[1] is None
        array = to_array(inputs[0])
        return [to_value(array[array > options[0]])]

    model = between_adds(Node("CUSTOM:FlexAbove", (1, OMITTED), (2,), custom_options=b"\x05"))
    with delegate(backend, operators={"FlexAbove": above}).prepare(model) as kernel:
        assert run(kernel, [numbers(4)])[0].tolist() == [12, 16]
        assert run(kernel, [numbers(4) + 1])[0].tolist() == [12, 16, 20]


def test_nodes_of_one_operator_are_told_apart_and_strings_pass():
    def suffix(inputs, options):
        return [to_value(np.array([text + options for text in to_array(inputs[0])], object))]

    tensors = [Tensor(name, "string", (2,)) for name in "abc"]
    nodes = [
        Node("CUSTOM:Suffix", (n,), (n + 1,), custom_options=text) for n, text in enumerate((b"-", b"end"))
    ]
    with delegate(operators={"Suffix": suffix}).prepare(graph_file(tensors, nodes, (0,), (2,))) as kernel:
        assert run(kernel, [np.array([b"x", b""], object)])[0].tolist() == [b"x-end", b"-end"]


@pytest.mark.parametrize(
    ("operator", "cause"),
    [
        (lambda inputs, _: 1 / 0, "division by zero"),
        (lambda inputs, _: [], "gave 0 outputs"),
        (lambda inputs, _: [to_value(np.zeros(4, np.int32))], "gave int32"),
        (lambda inputs, _: [inputs[0]._replace(shape=(400,))], "gave 16 bytes"),
    ],
)
def test_a_failure_names_the_operator(operator, cause):
    with (
        delegate(operators={"Bad": operator}).prepare(between_adds(Node("CUSTOM:Bad", (1,), (2,)))) as kernel,
        pytest.raises(Unsupported, match=f"operator Bad failed: .*{cause}"),
    ):
        run(kernel, [numbers(4)])


def test_an_interrupt_gets_through_and_the_next_run_is_right():
    interrupts = [KeyboardInterrupt]

    def copy(inputs, _):
        if interrupts:
            raise interrupts.pop()
        return inputs

    with delegate(operators={"Copy": copy}).prepare(between_adds(Node("CUSTOM:Copy", (1,), (2,)))) as kernel:
        with pytest.raises(KeyboardInterrupt):
            run(kernel, [numbers(4)])
        np.testing.assert_array_equal(run(kernel, [numbers(4)])[0], numbers(4) * 4)


@pytest.mark.parametrize("name", ["Unknown", "MaxUnpooling2D"])
def test_an_operator_with_no_kernel_is_named_before_anything_runs(name):
    with pytest.raises(Unsupported, match=rf"custom operator {name} \(node 1\)"):
        delegate("builtin").prepare(between_adds(Node(f"CUSTOM:{name}", (1,), (2,))))
