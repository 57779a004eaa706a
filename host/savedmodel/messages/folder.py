"""A SavedModel's folder: its graphs by tag, their signatures, initialisers and assets."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from edgeagent.errors import InputError, ModelError
from edgehost.savedmodel.locate import PathLike, damaged, graph_file, read_file
from edgehost.savedmodel.messages.schema import POOL, message_class

INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")


class SavedModel:
    def __init__(self, path: PathLike) -> None:
        self.file = graph_file(path)
        self.folder = self.file.parent
        message = _parse(self.file)
        if not message.meta_graphs:
            raise damaged(self.file, "it holds no graph")
        if (version := message.saved_model_schema_version) > 1:
            raise ModelError(f"{self.file} has the unknown schema version {version}. Save it as version 1.")
        self.meta_graphs = list(message.meta_graphs)

    def meta_graph(self, tags: Collection[str] | None = None) -> Any:
        """The graph with exactly these tags. Without any: the only graph, or the one tagged `serve`."""
        if not tags and len(self.meta_graphs) == 1:
            return self.meta_graphs[0]
        wanted = set(tags or ["serve"])
        for graph in self.meta_graphs:
            if set(graph.meta_info_def.tags) == wanted:
                return graph
        choices = " or ".join(",".join(graph.meta_info_def.tags) for graph in self.meta_graphs)
        raise InputError(
            f"{self.folder} has no graph tagged {','.join(sorted(wanted))}. Give --tags {choices}."
        )

    def assets(self, meta_graph: Any) -> dict[str, Path]:
        """The file whose path each of these tensors is fed."""
        definitions = list(meta_graph.asset_file_def)
        if not definitions and "saved_model_assets" in meta_graph.collection_def:
            packed = meta_graph.collection_def["saved_model_assets"].any_list.value
            try:
                definitions = [message_class("AssetFileDef").FromString(item.value) for item in packed]
            except DecodeError:
                raise damaged(self.file, "its list of assets cannot be read") from None
        for name in (Path(asset.filename) for asset in definitions):
            if name.anchor or ".." in name.parts:
                raise damaged(self.file, f"the asset {name} lies outside its folder")
        return {asset.tensor_info.name: self.folder / "assets" / asset.filename for asset in definitions}


def signatures(meta_graph: Any) -> dict[str, Any]:
    """Those meant for users, with the default one first."""
    keys = [key for key in meta_graph.signature_def if not key.startswith("__saved_model_")]
    keys.sort(key=lambda key: (key != "serving_default", key))
    return {key: meta_graph.signature_def[key] for key in keys}


def initializers(meta_graph: Any) -> list[str]:
    """The nodes to run after the variables are restored."""
    if INIT_SIGNATURE in meta_graph.signature_def:
        return [output.name for output in meta_graph.signature_def[INIT_SIGNATURE].outputs.values()]
    for name in _INIT_COLLECTIONS:
        if name in meta_graph.collection_def:
            return list(meta_graph.collection_def[name].node_list.value)
    return []


def _parse(file: Path) -> Any:
    content = read_file(file)
    message = message_class("SavedModel")()
    try:
        if file.suffix == ".pb":
            message.ParseFromString(content)
        else:
            text = content.decode("utf-8-sig")
            text_format.Parse(text, message, allow_unknown_field=True, descriptor_pool=POOL)
    except (DecodeError, text_format.ParseError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(file, f"it is not a SavedModel message ({str(error)[:200]})") from None
    return message
