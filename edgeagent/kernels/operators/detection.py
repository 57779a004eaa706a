"""Non-maximum suppression, and the post-processing of SSD detectors. Boxes are [y1, x1, y2, x2]."""

from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.custom_options import read_options
from edgeagent.kernels.operators.search import descending_order
from edgeagent.kernels.quantization import dequantize, is_quantized
from edgeagent.kernels.registry import FLOAT, INDEX, REAL, SAME, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.kernels.windows import pad


def overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Intersection over union, which is 0 for a box without area."""
    sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    shared = np.maximum(sides[:, 0], 0) * np.maximum(sides[:, 1], 0)
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    return np.where(shared > 0, shared / ((box[2] - box[0]) * (box[3] - box[1]) + areas - shared), 0)


def suppress(
    boxes: np.ndarray, scores: np.ndarray, limit: int, max_overlap: Any, min_score: Any, sigma: Any = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The best boxes' indices and scores.

    A box goes when its overlap with a chosen one reaches `max_overlap`, or its score is not above `min_score`.
    With a `sigma`, smaller overlaps lower the score.
    """
    corners = np.hstack([np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])])
    candidates = np.flatnonzero(scores > min_score)
    scores = scores.copy()
    chosen: list[int] = []
    while len(chosen) < limit and candidates.size:
        best = int(candidates[scores[candidates].argmax()])
        chosen.append(best)
        candidates = candidates[candidates != best]
        overlap = overlaps(corners[best], corners[candidates])
        if sigma > 0:
            scores[candidates] *= np.exp(-0.5 / sigma * overlap * overlap)
        candidates = candidates[(overlap < max_overlap) & (scores[candidates] > min_score)]
    return np.array(chosen, np.intp), scores[chosen]


def padded_rows(rows: np.ndarray, count: int) -> np.ndarray:
    return pad(rows, [(0, count - len(rows)), *[(0, 0)] * (rows.ndim - 1)])


def _soft_suppression(
    boxes: np.ndarray, scores: np.ndarray, limit: np.ndarray, *thresholds: np.ndarray
) -> Any:
    chosen, chosen_scores = suppress(boxes, scores, limit.item(), *thresholds)
    return padded_rows(chosen, limit.item()), padded_rows(chosen_scores, limit.item()), len(chosen)


def _hard_suppression(*arrays: np.ndarray) -> Any:
    chosen, _, count = _soft_suppression(*arrays)
    return chosen, count


_SUPPRESSION = (FLOAT, SAME, INDEX, SAME, SAME)
plain(
    "NON_MAX_SUPPRESSION_V4",
    _hard_suppression,
    *_SUPPRESSION,
    output=INDEX,
    output_count=2,
    shape_inputs=(2,),
)
plain(
    "NON_MAX_SUPPRESSION_V5",
    _soft_suppression,
    *_SUPPRESSION,
    SAME,
    output=INDEX,
    output_count=3,
    shape_inputs=(2,),
)


class _Detector(NamedTuple):
    """The options of TFLite_Detection_PostProcess, under their own names."""

    max_detections: int = 0
    max_classes_per_detection: int = 0
    detections_per_class: int = 100
    use_regular_nms: bool = False
    nms_score_threshold: float = 0
    nms_iou_threshold: float = 0
    num_classes: int = 0
    y_scale: float = 0
    x_scale: float = 0
    h_scale: float = 0
    w_scale: float = 0

    def detect(
        self, encodings: np.ndarray, scores: np.ndarray, anchors: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        (encodings,), (scores,) = encodings, scores
        boxes = self._decode(encodings, anchors)
        scores = scores[:, -self.num_classes :]  # Without the background.
        choose = self._choose_by_class if self.use_regular_nms else self._choose_by_box
        rows, classes, count = choose(boxes, scores)
        slots = self.max_detections * self.max_classes_per_detection
        columns = boxes[rows], classes, scores[rows, classes]
        results = [padded_rows(column, slots)[None] for column in columns]
        return *results, np.array([count])

    def _decode(self, encodings: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        scales = np.array([self.y_scale, self.x_scale, self.h_scale, self.w_scale], np.float32)
        offsets = encodings[:, :4].astype(np.float64) / scales
        centers = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(encodings.dtype)
        halves = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(encodings.dtype)
        return np.hstack([centers - halves, centers + halves])

    def _suppress(self, boxes: np.ndarray, scores: np.ndarray, limit: int) -> np.ndarray:
        # Unlike the builtin operators, this one keeps a box that is exactly at either threshold.
        max_overlap = np.nextafter(boxes.dtype.type(np.float32(self.nms_iou_threshold)), np.inf)
        min_score = np.nextafter(scores.dtype.type(np.float32(self.nms_score_threshold)), -np.inf)
        return suppress(boxes, scores, limit, max_overlap, min_score)[0]

    def _choose_by_box(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        rows = self._suppress(boxes, scores.max(axis=1), self.max_detections)
        classes = descending_order(scores[rows])[:, : self.max_classes_per_detection]
        return rows.repeat(classes.shape[1]), classes.reshape(-1), len(rows)

    def _choose_by_class(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        limit = min(self.detections_per_class, self.max_detections)
        chosen = [self._suppress(boxes, column, limit) for column in scores.T]
        rows = np.concatenate(chosen)
        classes = np.arange(len(chosen)).repeat([len(part) for part in chosen])
        best = descending_order(scores[rows, classes])[: self.max_detections]
        return rows[best], classes[best], len(best)


@operator("CUSTOM:TFLite_Detection_PostProcess", REAL, REAL, REAL, output=FLOAT, output_count=4)
def _detection_postprocess(site: Site) -> Run:
    detector = read_options(site, _Detector)
    if min(detector.num_classes, detector.max_classes_per_detection) < 1:
        raise site.unsupported("its options name no classes")

    def real(position: int, values: np.ndarray) -> np.ndarray:
        tensor = site.input(position)
        return dequantize(site, tensor, values) if is_quantized(tensor) else values

    return lambda *arrays: detector.detect(*map(real, range(3), arrays))
