"""Delegate plug-ins, and the select-ops library."""

import numpy as np
import pytest

from edgeagent.errors import InputError, Unsupported
from edgeagent.model.file import ModelFile
from edgeagent.model.write import write_model
from edgeemulator.drivers import build_library
from support import classic, corpus
from support.classic import assert_right, conv_model, delegate, run_once, sample, stock_outputs


@pytest.fixture
def backend():
    return f"external:{build_library('plugin')}"


def test_a_plugin_by_its_path(environment, model, backend):
    outputs, evidence = run_once(delegate(environment, backend), model, sample(model))
    assert_right(outputs, model, sample(model))
    assert (evidence.nodes, evidence.driver) == ([1], "libstandin_delegate.so")


@pytest.mark.parametrize("folder", ["/on/the/host/", "C:\\on the host\\", ""])
def test_a_pushed_plugin_is_found_by_its_name(tmp_path, model, folder):
    library = build_library("plugin")
    environment = classic.environment(tmp_path, plugin=library.parent)
    assert delegate(environment, f"external:{folder}{library.name}").supported_nodes(model) == {1}


def test_options_reach_the_plugin(environment, backend):
    graph = conv_model()
    main = graph.subgraphs[0]
    main.nodes, main.outputs, graph.signatures = main.nodes[:2], main.nodes[1].outputs, []
    model = write_model(graph)
    (output,), _ = run_once(delegate(environment, backend, offset="0.5"), model, sample(model))
    np.testing.assert_allclose(output, stock_outputs(model, sample(model))[0] + 0.5, atol=1e-5)
    with pytest.raises(Unsupported, match="The only option is offset"):
        delegate(environment, backend, colour="red").prepare(model)


def test_what_is_no_plugin(environment, model):
    with pytest.raises(Unsupported, match=r"Cannot load the plug-in absent\.so"):
        delegate(environment, "external:/absent.so").prepare(model)
    with pytest.raises(Unsupported, match="no function tflite_plugin_"):
        delegate(environment, f"external:{build_library('gpu')}").prepare(model)
    with pytest.raises(InputError, match="external:PATH"):
        delegate(environment, "external").prepare(model)


@pytest.mark.corpus
def test_select_ops_are_applied_when_installed(environment, tmp_path):
    model, plain = (ModelFile.open(corpus.model(stem)) for stem in ("multi_add_flex", "multi_add"))
    with pytest.raises(Unsupported, match="Select TensorFlow op"):
        delegate(environment, "cpu").prepare(model)
    with_flex = classic.environment(tmp_path, flex=build_library("flex").parent)
    outputs, evidence = run_once(delegate(with_flex, "cpu"), model, sample(model))
    assert_right(outputs, plain, sample(model))
    assert evidence.delegated_nodes == 0
