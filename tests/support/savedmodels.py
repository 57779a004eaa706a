"""The corpus's SavedModels, and SavedModels written without TensorFlow."""

import shutil
from pathlib import Path

from edgehost.savedmodel.messages.schema import message_class
from support import corpus


def names():
    graphs = (Path(row["path"]) for row in corpus.table("MANIFEST.tsv"))
    return [graph.parent.name for graph in graphs if graph.stem == "saved_model"]


def path(name):
    (found,) = corpus.path("savedmodel").glob(f"*/{name}")
    return found


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in target.glob("**/"):
        folder.chmod(0o755)
    return target


def edit(folder, change):
    """Call `change` on the folder's first graph, and save it."""
    message = message_class("SavedModel").FromString((folder / "saved_model.pb").read_bytes())
    change(message.meta_graphs[0])
    (folder / "saved_model.pb").write_bytes(message.SerializeToString())


def write_chain(folder, ops, tag_sets=("serve",)):
    """A text SavedModel that applies these operators in turn to `x`, of the shape [-1, 2], giving `y`."""
    names = ["x", *(f"n{number}" for number in range(len(ops)))]
    nodes = "".join(
        f'node {{ name: "{name}" op: "{op}" input: "{source}" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}\n'
        for source, name, op in zip(names, names[1:], ops, strict=False)
    )
    tag_lists = [" ".join(f'tags: "{tag}"' for tag in tags.split(",")) for tags in tag_sets]
    typed = "dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 2 } }"
    graphs = "".join(
        f"""meta_graphs {{
          meta_info_def {{ {tags} }}
          graph_def {{
            node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }} {nodes} }}
          signature_def {{ key: "serving_default" value {{
            inputs {{ key: "x" value {{ name: "x:0" {typed} }} }}
            outputs {{ key: "y" value {{ name: "{names[-1]}:0" {typed} }} }} }} }} }}
        """
        for tags in tag_lists
    )
    folder.mkdir(exist_ok=True)
    (folder / "saved_model.pbtxt").write_text(graphs)
    return folder
