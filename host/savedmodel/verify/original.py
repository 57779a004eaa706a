"""Usage: python original.py FOLDER  Runs a SavedModel as FOLDER/request.json asks.

This file is run by a Python that has TensorFlow and may lack edge, so it imports nothing of the project.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_bytes())
    # A session runs models of TensorFlow 1 and 2 alike.
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta_graph = tf.compat.v1.saved_model.load(session, request["tags"], request["model"])
        signature = meta_graph.signature_def[request["signature"]]
        fed = [signature.inputs[name].name for name in request["inputs"]]
        fetched = [signature.outputs[name].name for name in request["outputs"]]
        for name in request["files"]:
            feeds = dict(zip(fed, np.load(folder / name).values(), strict=True))
            outputs = map(np.asarray, session.run(fetched, feeds))
            np.savez(
                folder / name, *(array.astype(bytes) if array.dtype.hasobject else array for array in outputs)
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
