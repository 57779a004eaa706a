"""Tensors and operators, described in the dictionaries that `tf.lite.Interpreter` gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeagent.model.file import ModelFile
from edgeagent.model.graph import OMITTED, Node, Quantization, Subgraph, Tensor

Details = dict[str, Any]

_SCALAR_TYPES = {
    "string": np.bytes_,
    "resource": np.object_,
    "variant": np.object_,
    "int2": np.int8,
    "int4": np.int8,
    "uint4": np.uint8,
    "bfloat16": np.float32,
    "float8_e4m3fn": np.uint8,
    "float8_e5m2": np.uint8,
}


class Catalogue:
    """A model's tensors. Inputs and outputs are described without parsing the graph."""

    def __init__(self, file: ModelFile) -> None:
        self._file = file
        subgraphs = file.root().tables(2)
        self.subgraph_count = len(subgraphs)
        self.inputs = [table.numbers(1) for table in subgraphs]
        self.outputs = [table.numbers(2) for table in subgraphs]
        self._tensor_counts = [table.span(0)[1] for table in subgraphs]
        self._ports: dict[tuple[int, int], Tensor] = {}
        for key in (None, *(definition.key or None for definition in file.signature_defs)):
            signature = file.signature(key)
            for port in (*signature.inputs, *signature.outputs):
                table = subgraphs[signature.subgraph].item(0, port.index, "tensor")
                quantization = Quantization(port.scales, port.zero_points, port.axis) if port.scales else None
                self._ports[signature.subgraph, port.index] = Tensor(
                    table.text(3), port.dtype, port.shape, None, quantization, table.numbers(7) or None
                )

    def tensor_count(self, subgraph: int) -> int:
        if not 0 <= subgraph < self.subgraph_count:
            raise ValueError(
                f"Invalid subgraph index {subgraph} exceeds max subgraph index {self.subgraph_count}"
            )
        return self._tensor_counts[subgraph]

    def tensor(self, subgraph: int, index: int) -> Tensor:
        if tensor := self._ports.get((subgraph, index)):
            return tensor
        count = self.tensor_count(subgraph)
        if not 0 <= index < count:
            raise ValueError(f"Invalid tensor index {index} exceeds max tensor index {count}")
        return self._parsed(subgraph).tensors[index]

    def tensor_details(self, subgraph: int, index: int, shape: Sequence[int]) -> Details:
        tensor = self.tensor(subgraph, index)
        quantization = tensor.quantization or Quantization()
        scales: np.ndarray = np.array(quantization.scales, np.float32)
        block_size = getattr(quantization.details, "blockSize", 0)
        if block_size:
            scales = np.frombuffer(
                self.tensor(subgraph, quantization.details.scales).data or b"", np.float16
            ).copy()
        is_per_tensor = len(quantization.scales) == 1 == len(quantization.zero_points)
        return {
            "name": tensor.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(tensor.shape_signature or shape, np.int32),
            "dtype": scalar_type(tensor),
            "quantization": (quantization.scales[0], quantization.zero_points[0])
            if is_per_tensor
            else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": np.array(quantization.zero_points, np.int64).astype(np.int32),
                "quantized_dimension": quantization.axis,
                "block_size": block_size,
            },
            "sparsity_parameters": _sparsity(tensor.sparsity) if tensor.sparsity else {},
        }

    def operator_details(self) -> list[Details]:
        graph = self._parsed(0)

        def types(indices: Sequence[int]) -> list[type]:
            return [scalar_type(graph.tensors[index]) for index in indices if index != OMITTED]

        def describe(number: int, node: Node) -> Details:
            return {
                "index": number,
                "op_name": node.op.rpartition(":")[2],
                "inputs": np.array(node.inputs, np.int32),
                "outputs": np.array(node.outputs, np.int32),
                "operand_types": types(node.inputs),
                "result_types": types(node.outputs),
            }

        return [describe(number, node) for number, node in enumerate(graph.nodes)]

    def _parsed(self, subgraph: int) -> Subgraph:
        from edgeagent.model.cut import shared_model

        return shared_model(self._file).subgraphs[subgraph]


def scalar_type(tensor: Tensor) -> type:
    return _SCALAR_TYPES.get(tensor.dtype) or np.dtype(tensor.dtype).type


def _sparsity(sparsity: Any) -> Details:
    def numbers(values: Any) -> np.ndarray:
        return np.array(() if values is None else values, np.int32)

    def level(metadata: Any) -> Details:
        if not metadata.format:
            return {"format": 0, "dense_size": metadata.denseSize}
        segments, indices = numbers(metadata.arraySegments.values), numbers(metadata.arrayIndices.values)
        return {"format": 1, "array_segments": segments, "array_indices": indices}

    details: Details = {"traversal_order": numbers(sparsity.traversalOrder)}
    if sparsity.blockMap is not None:
        details["block_map"] = numbers(sparsity.blockMap)
    return details | {"dim_metadata": [level(metadata) for metadata in sparsity.dimMetadata]}
