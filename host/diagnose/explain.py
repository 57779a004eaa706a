"""What a diagnosis tells: each fault in a sentence, the nodes that were refused, and every tensor's error."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from edgeagent.errors import Unsupported
from edgeagent.model.cut import Cutter
from edgeagent.model.graph import OMITTED
from edgehost.verify.inquiry import Fault, Inquiry
from edgehost.verify.measures import measure
from edgehost.verify.roles import Role
from edgehost.verify.runs import by_run
from edgehost.verify.yardstick import Yardstick


def explain(fault: Fault, cutter: Cutter) -> str:
    node = cutter.graph.nodes[fault.node]

    def describe(index: int) -> str:
        tensor = cutter.graph.tensors[index]
        is_constant = tensor.data is not None or cutter.producers.get(index) in cutter.constant_nodes
        return f"{'constant ' * is_constant}{tensor.dtype} {list(tensor.shape)}"

    inputs, outputs = (
        ", ".join(describe(index) for index in indices if index != OMITTED)
        for indices in (node.inputs, node.outputs)
    )
    strides = getattr(node.options, "strideH", 1), getattr(node.options, "strideW", 1)
    stride = f", with strides {strides[0]}x{strides[1]}" if max(strides) > 1 else ""
    return f"{fault.sentence}: it takes {inputs or 'nothing'} and gives {outputs}{stride}"


def refused_nodes(inquiry: Inquiry, refusals: list[str]) -> list[dict[str, Any]]:
    """Runtimes give their reasons by operator, not by node."""
    graph = inquiry.prober.reference.cutter.graph
    by_op = defaultdict(list)
    for number in inquiry.passed_over():
        by_op[graph.nodes[number].op].append(number)
    refused = []
    for op, nodes in by_op.items():
        mention = re.compile(rf"\b{re.escape(op.removeprefix('CUSTOM:'))}\b")
        reasons = [line for line in refusals if mention.search(line)]
        reason = (
            "; ".join(reasons) or "no reason given; it may lie outside the partitions that the backend took"
        )
        refused.append({"op": op, "nodes": nodes, "reason": reason})
    return refused


def layer_errors(inquiry: Inquiry) -> list[dict[str, Any]]:
    """Errors as they build up through the whole model. Exposing tensors undoes fusions, so they are a guide."""
    reference, trace = inquiry.prober.reference, inquiry.prober.trace
    graph = reference.cutter.graph
    made = [(number, index) for number in reference.cuttable_nodes for index in graph.nodes[number].outputs]
    if not made:
        return []
    with inquiry:
        try:
            actual, _ = inquiry.prober.exposed([index for _, index in made], inquiry.plan.parts)
        except Unsupported:
            # LiteRT 2.2.0 gives XNNPACK no buffer for an output that the GPU also reads.
            on_cpu = set(inquiry.passed_over())
            made = [
                (number, index)
                for number, index in made
                if number not in on_cpu or on_cpu.issuperset(reference.cutter.consumers[index])
            ]
            actual, _ = inquiry.prober.exposed([index for _, index in made], inquiry.plan.parts)
    layers = []
    for number, index in made:
        known = reference.roles.of([index])[0]
        yardstick = Yardstick(
            [Role(known.name, known.kind, known.quantization, has_bands=False)], by_run([index], trace)
        )
        error = measure(yardstick, by_run([index], actual), np.asarray(yardstick.sizes > 0))
        figures = {name: error[name] for name in ("relative_l2", "max_abs", "cosine")}
        layers.append({"node": number, "op": graph.nodes[number].op, "tensor": known.name, **figures})
    return layers
