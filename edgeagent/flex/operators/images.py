"""Resizing and cropping images, and choosing among boxes, which are [y1, x1, y2, x2]."""

from typing import Any

import numpy as np

from edgeagent.flex.registry import Site, flex, one_of
from edgeagent.kernels.operators.detection import padded_rows, suppress
from edgeagent.kernels.operators.gather import nonnegative
from edgeagent.kernels.operators.resize import resize_bilinear, resize_nearest
from edgeagent.kernels.operators.search import descending_order
from edgeagent.kernels.quantization import round_half_away


@flex("ResizeBilinear")
def _resize_bilinear(
    images: np.ndarray, size: np.ndarray, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    return resize_bilinear(
        images.astype(np.float32, copy=False), size.tolist(), align_corners, half_pixel_centers
    )


@flex("ResizeNearestNeighbor")
def _resize_nearest(
    images: np.ndarray, size: np.ndarray, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    return resize_nearest(images, size.tolist(), align_corners, half_pixel_centers)


def _sample_points(starts: np.ndarray, ends: np.ndarray, extent: int, count: int) -> np.ndarray:
    """For each box, where its samples lie along one axis of the image."""
    if count == 1:
        return (0.5 * (starts + ends) * (extent - 1))[:, None]
    steps = (ends - starts) * (extent - 1) / (count - 1)
    return (starts * (extent - 1))[:, None] + np.arange(count, dtype=np.float32) * steps[:, None]


@flex("CropAndResize", only={"method": one_of(b"bilinear", b"nearest")})
def _crop_and_resize(
    images: np.ndarray,
    boxes: np.ndarray,
    owners: np.ndarray,
    size: np.ndarray,
    *,
    method: bytes = b"bilinear",
    extrapolation_value: float = 0.0,
) -> np.ndarray:
    height, width = images.shape[1:3]
    boxes = boxes.reshape(-1, 4)
    rows = _sample_points(boxes[:, 0], boxes[:, 2], height, size[0].item())[:, :, None]
    columns = _sample_points(boxes[:, 1], boxes[:, 3], width, size[1].item())[:, None, :]
    is_inside = (rows >= 0) & (rows <= height - 1) & (columns >= 0) & (columns <= width - 1)
    samples = nonnegative(owners).reshape(-1, 1, 1)

    def pixels(y: np.ndarray, x: np.ndarray) -> np.ndarray:
        found = images[samples, y.astype(np.intp).clip(0, height - 1), x.astype(np.intp).clip(0, width - 1)]
        return found.astype(np.float32, copy=False)

    def between(low: np.ndarray, high: np.ndarray, points: np.ndarray) -> np.ndarray:
        return low + (high - low) * (points - np.floor(points))[..., None]

    def line(y: np.ndarray) -> np.ndarray:
        return between(pixels(y, np.floor(columns)), pixels(y, np.ceil(columns)), columns)

    if method == b"nearest":
        crops = pixels(round_half_away(rows), round_half_away(columns))
    else:
        crops = between(line(np.floor(rows)), line(np.ceil(rows)), rows)
    return np.where(is_inside[..., None], crops, extrapolation_value)


def _suppress(
    boxes: np.ndarray, scores: np.ndarray, limit: int, max_overlap: Any, min_score: Any, sigma: Any = 0
) -> Any:
    """Unlike LiteRT, TensorFlow keeps a box that is exactly at the limit, and has none in soft suppression."""
    max_overlap = np.inf if sigma > 0 else np.nextafter(np.float32(max_overlap), np.float32(np.inf))
    return suppress(boxes, scores, limit, max_overlap, min_score, sigma)


@flex("NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4", "NonMaxSuppressionV5")
def _choose_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    limit: np.ndarray,
    max_overlap: np.ndarray,
    min_score: Any = -np.inf,
    sigma: Any = 0,
    *,
    site: Site,
    pad_to_max_output_size: bool = False,
) -> list[Any]:
    chosen, chosen_scores = _suppress(boxes, scores, limit.item(), max_overlap, min_score, sigma)
    count = len(chosen)
    if pad_to_max_output_size:
        chosen, chosen_scores = padded_rows(chosen, limit.item()), padded_rows(chosen_scores, limit.item())
    return {1: [chosen], 2: [chosen, count], 3: [chosen, chosen_scores, count]}[len(site.dtypes)]


@flex("CombinedNonMaxSuppression")
def _choose_boxes_by_class(
    boxes: np.ndarray,
    scores: np.ndarray,
    class_limit: np.ndarray,
    total_limit: np.ndarray,
    max_overlap: np.ndarray,
    min_score: np.ndarray,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[np.ndarray]:
    batch, _, class_count = scores.shape
    slots = total_limit.item()
    if pad_per_class:
        slots = min(slots, class_limit.item() * class_count)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    best_boxes, counts = np.zeros((batch, slots, 4), np.float32), np.zeros(batch, np.int32)
    best_scores, best_classes = np.zeros((2, batch, slots), np.float32)
    for sample in range(batch):
        chosen = [
            _suppress(
                boxes[sample, :, kind], scores[sample, :, kind], class_limit.item(), max_overlap, min_score
            )[0]
            for kind in range(class_count)
        ]
        rows, classes = np.concatenate(chosen), np.arange(class_count).repeat([len(part) for part in chosen])
        best = descending_order(scores[sample, rows, classes])[:slots]
        index, filled = (sample, rows[best], classes[best]), np.s_[sample, : len(best)]
        best_boxes[filled], best_scores[filled], best_classes[filled] = (
            boxes[index],
            scores[index],
            classes[best],
        )
        counts[sample] = len(best)
    return [best_boxes.clip(0, 1) if clip_boxes else best_boxes, best_scores, best_classes, counts]
