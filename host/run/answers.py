"""What a model's outputs say in words: its top classes or its detections."""

from pathlib import Path
from typing import Any

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile, Port, Signature
from edgeagent.samples import describe_ports
from edgeagent.values import Value
from edgehost.inputs.labels import parse_labels, read_labels
from edgehost.inputs.metadata import read_metadata
from edgehost.inputs.tensors import dequantize
from edgehost.options import PathLike

TOP_CLASSES = 3
MIN_DETECTION_SCORE = 0.3
BACKGROUND_NAMES = ("???", "background")

Answer = dict[str, Any]


class Answers:
    """Labels are the user's file, else the one attached to the model. Without any, there are no answers."""

    def __init__(self, model: ModelFile, signature: Signature, labels: PathLike | None) -> None:
        self._ports = signature.outputs
        # The four outputs of TFLite's detection post-processing: boxes, classes, scores and a count.
        self._is_detector = sorted(len(port.shape) for port in self._ports) in ([1, 2, 2, 3], [0, 0, 0, 0])
        described = read_metadata(model, signature)[1]
        attached = next(
            ((position, found.label_file) for position, found in enumerate(described) if found.label_file),
            None,
        )
        vectors = [position for position, port in enumerate(self._ports) if _class_count(port)]
        self.position = attached[0] if attached else vectors[0] if vectors else 0
        self.labels: dict[int, str] = {}
        if labels is not None:
            self.labels = self._fit_labels(Path(labels), vectors)
        elif attached and (content := model.attachments().get(attached[1])):
            self.labels = parse_labels(content, attached[1])

    def of(self, outputs: list[Value]) -> list[Answer] | None:
        if not self.labels:
            return None
        if self._is_detector:
            return self._detections(
                [dequantize(to_array(value), port) for value, port in zip(outputs, self._ports, strict=True)]
            )
        port, output = self._ports[self.position], to_array(outputs[self.position])
        if not output.size or output.dtype.kind not in "biuf":
            return None
        if _is_class_map(port):
            classes, counts = np.unique(output, return_counts=True)
            return self._top(classes, counts / output.size)
        scores = dequantize(output, port).reshape(-1, output.shape[-1] if output.ndim else 1)
        if _is_one_score(port) and len(self.labels) == 2:
            scores = _of_both_classes(scores)
        return self._top(np.arange(scores.shape[1]), scores[0]) if len(scores) == 1 else None

    def _fit_labels(self, path: Path, vectors: list[int]) -> dict[int, str]:
        if self._is_detector:
            return self._detector_labels(read_labels(path))
        if _is_class_map(self._ports[self.position]):
            return read_labels(path)
        if len(self._ports) == 1 and _is_one_score(self._ports[0]):
            labels = read_labels(path)
            return labels if list(labels) == [0] else read_labels(path, 2)
        refusal = InputError(
            f"No output is a list of class scores, so --labels has no use: {describe_ports(self._ports)}."
        )
        for position in sorted(vectors, key=lambda position: position == self.position):
            try:
                labels = read_labels(path, _class_count(self._ports[position]))
            except InputError as error:
                refusal = error
            else:
                self.position = position
                return labels
        raise refusal

    def _detector_labels(self, labels: dict[int, str]) -> dict[int, str]:
        """TFLite's post-processing counts from the first real class, but its label files often start earlier."""
        # The Object Detection API's own graphs, known by this output, do count the background.
        counts_background = any("detection_classes" in port.name for port in self._ports)
        if counts_background or (0 in labels and labels[0].strip("_").casefold() not in BACKGROUND_NAMES):
            return labels
        return {index - 1: label for index, label in labels.items() if index}

    def _top(self, classes: np.ndarray, scores: np.ndarray) -> list[Answer]:
        best = np.argsort(-scores, kind="stable")[:TOP_CLASSES]
        return [self._answer(classes[place], scores[place]) for place in best]

    def _detections(self, arrays: list[np.ndarray]) -> list[Answer] | None:
        if sorted(array.ndim for array in arrays) != [1, 2, 2, 3] or not all(array.size for array in arrays):
            return None
        count, classes, scores, boxes = (array[0] for array in sorted(arrays, key=np.ndim))
        found = int(np.clip(np.nan_to_num(count), 0, len(boxes)))
        if not np.array_equal(classes[:found], np.rint(classes[:found])):  # Exporters differ in their order.
            classes, scores = scores, classes
        return [
            {**self._answer(label, score), "box": [round(float(edge), 4) for edge in box]}
            for label, score, box in zip(classes[:found], scores, boxes, strict=False)
            if score >= MIN_DETECTION_SCORE and np.isfinite(label)
        ]

    def _answer(self, index: Any, score: Any) -> Answer:
        return {
            "class": int(index),
            "label": self.labels.get(int(index), str(int(index))),
            "score": float(score),
        }


def _is_class_map(port: Port) -> bool:
    """A class number for each pixel. Its score is a class's share of them."""
    return port.dtype in ("int32", "int64") and not port.scales


def _is_one_score(port: Port) -> bool:
    return set(port.shape) <= {1} and (port.dtype.startswith("float") or bool(port.scales))


def _of_both_classes(scores: np.ndarray) -> np.ndarray:
    """A binary classifier gives only the second class's probability."""
    if (scores < 0).any() or (scores > 1).any():
        raise InputError(
            f"The model's one score is {scores.flat[0]:.3g}, which is no probability, so two labels do not fit. "
            "End the model with a sigmoid, or give --labels a file with one name."
        )
    return np.hstack([1 - scores, scores])


def _class_count(port: Port) -> int | None:
    is_vector = bool(port.shape) and set(port.shape[:-1]) <= {1} and port.shape[-1] > 1
    return port.shape[-1] if is_vector and not _is_class_map(port) and port.dtype != "string" else None
