"""What a SavedModel or a checkpoint holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from edgeagent.errors import ModelError
from edgehost.savedmodel import locate
from edgehost.savedmodel.checkpoint.bundle import OBJECT_GRAPH_KEY, read_variables
from edgehost.savedmodel.messages.folder import SavedModel, signatures
from edgehost.savedmodel.messages.schema import message_class
from edgehost.savedmodel.messages.tensors import dtype_name, shape_of
from edgehost.savedmodel.tracing.program import Program


def describe(path: locate.PathLike) -> dict[str, Any]:
    """Tags, signatures, variables and assets, ready for JSON. Every checksum is verified on the way."""
    saved = None if locate.is_checkpoint(path) else SavedModel(path)
    meta_graphs = saved.meta_graphs if saved else []
    arrays = dict(read_variables(path))
    programs = [Program(saved, meta_graph, arrays) for meta_graph in meta_graphs] if saved else []
    # A restored value bears its checkpoint key as its name.
    restored = [variable for program in programs for variable in program.variables]
    names = {variable.initial.name: variable.name for variable in reversed(restored) if variable.initial}
    names |= _object_names(path, arrays)
    arrays.pop(OBJECT_GRAPH_KEY, None)
    return {
        "format": "savedmodel" if saved else "checkpoint",
        "path": str(path),
        "meta_graphs": list(map(_meta_graph, meta_graphs)),
        "variables": [_variable(key, names.get(key), array) for key, array in arrays.items()],
        "assets": sorted({asset.name for program in programs for asset in program.assets.values()}),
    }


def _object_names(path: locate.PathLike, arrays: Mapping[str, np.ndarray]) -> dict[str, str]:
    """The name that each key's variable had in Python. Only TensorFlow 2 writes these."""
    if OBJECT_GRAPH_KEY not in arrays:
        return {}
    try:
        graph = message_class("TrackableObjectGraph").FromString(arrays[OBJECT_GRAPH_KEY].item())
    except DecodeError, TypeError, ValueError:
        raise ModelError(
            f"The object graph in the checkpoint of {path} cannot be read. Save it again."
        ) from None
    tensors = (tensor for node in graph.nodes for tensor in node.attributes)
    return {tensor.checkpoint_key: tensor.full_name for tensor in tensors if tensor.full_name}


def _variable(key: str, name: str | None, array: np.ndarray) -> dict[str, Any]:
    is_text = array.dtype.hasobject
    return {
        "key": key,
        "name": name,
        "dtype": "string" if is_text else array.dtype.name,
        "shape": list(array.shape),
        "bytes": sum(map(len, array.flat)) if is_text else array.nbytes,
    }


def _meta_graph(meta_graph: Any) -> dict[str, Any]:
    def ports(infos: Mapping[str, Any]) -> dict[str, Any]:
        shapes = {name: shape_of(infos[name].tensor_shape) for name in sorted(infos)}
        return {
            name: {"dtype": dtype_name(infos[name].dtype), "shape": None if shape is None else list(shape)}
            for name, shape in shapes.items()
        }

    return {
        "tags": list(meta_graph.meta_info_def.tags),
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version,
        "signatures": {
            key: {"inputs": ports(signature.inputs), "outputs": ports(signature.outputs)}
            for key, signature in signatures(meta_graph).items()
        },
    }
