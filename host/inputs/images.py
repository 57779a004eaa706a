"""From a picture to an input tensor."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from edgeagent.errors import InputError
from edgeagent.model.file import Port
from edgeagent.samples import describe_ports
from edgehost.inputs.metadata import PortMetadata
from edgehost.inputs.tensors import is_quantized, quantize, real_range
from edgehost.options import Options, suggest

MAX_PIXELS = 250_000_000  # Phone cameras reach 200 million.

_IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255), (-128, 127))
_FITS = {
    "stretch": lambda image, size: image.resize(size, Image.Resampling.BILINEAR),
    "letterbox": lambda image, size: ImageOps.pad(image, size, Image.Resampling.BILINEAR, color="black"),
    "crop": lambda image, size: ImageOps.fit(image, size, Image.Resampling.BILINEAR),
}
_OWN_CODE = "Give arrays, or your own code with --preprocess FILE.py:FUNC."


@dataclass(frozen=True)
class _Geometry:
    height: int  # -1: the picture's own.
    width: int
    channels: int
    channels_first: bool


class ImageDecoder:
    """Raises InputError at once if the preprocessing for this input cannot be known."""

    def __init__(self, port: Port, metadata: PortMetadata, options: Options) -> None:
        fit = options.fit or "stretch"
        if fit.lower() not in _FITS:
            raise InputError(f"--fit is {fit!r}. {suggest(fit, list(_FITS))}")
        self._fit = _FITS[fit.lower()]
        self._bgr = options.bgr
        self._geometry = _geometry(port, options.layout)
        self._tables = _pixel_tables(port, metadata, options.normalize, self._geometry.channels)

    def decode(self, path: Path) -> np.ndarray:
        geometry = self._geometry
        image = _open(path).convert("L" if geometry.channels == 1 else "RGB")
        width = geometry.width if geometry.width > 0 else image.width
        height = geometry.height if geometry.height > 0 else image.height
        pixels = np.asarray(self._fit(image, (width, height))).reshape(height, width, geometry.channels)
        planes = [table.take(pixels[..., channel]) for channel, table in enumerate(self._tables)]
        return np.stack(planes[::-1] if self._bgr else planes, axis=0 if geometry.channels_first else -1)


def _open(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8 bits, and on white where it is transparent."""
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise InputError(f"It has over {MAX_PIXELS // 10**6} million pixels. Scale it down.")
            image = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"It cannot be read as a picture: {error}. Save it as JPEG or PNG.") from None
    if image.mode == "F":
        raise InputError(f"Its pixels are floats, whose range cannot be known. {_OWN_CODE}")
    if image.mode.startswith("I"):
        return Image.fromarray(np.clip(np.asarray(image) >> 8, 0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _geometry(port: Port, layout: str | None) -> _Geometry:
    shape = port.shape_signature
    if len(shape) > 2 and shape[0] in (1, -1) and not (len(shape) == 3 and shape[2] in (1, 3)):
        shape = shape[1:]
    readings = {}
    if len(shape) == 2 and 1 not in shape and -1 not in shape[:1]:
        readings["nhwc"] = readings["nchw"] = _Geometry(shape[0], shape[1], 1, False)
    if len(shape) == 3 and shape[2] in (1, 3):
        readings["nhwc"] = _Geometry(shape[0], shape[1], shape[2], False)
    if len(shape) == 3 and shape[0] in (1, 3):
        readings["nchw"] = _Geometry(shape[1], shape[2], shape[0], True)
    if layout is not None:
        if layout.lower() not in ("nhwc", "nchw"):
            raise InputError(f"--layout is {layout!r}. Give nhwc or nchw.")
        readings = {name: found for name, found in readings.items() if name == layout.lower()}
    if not readings or port.dtype in ("string", "bool"):
        raise InputError(f"The input {describe_ports([port])} is not a grey or RGB picture. {_OWN_CODE}")
    if len(set(readings.values())) > 1:
        raise InputError(
            f"The input {describe_ports([port])} may have its channels first or last. Give --layout."
        )
    return next(iter(readings.values()))


def _pixel_tables(port: Port, metadata: PortMetadata, normalize: str | None, channels: int) -> np.ndarray:
    """For each channel, the input's value for each of the 256 levels."""
    levels = np.tile(np.arange(256, dtype=np.float32), (channels, 1))
    is_byte = port.dtype in ("uint8", "int8")
    stored = (levels + np.iinfo(port.dtype).min).astype(port.dtype) if is_byte else None
    if normalize is None and not metadata.std:
        if stored is not None and (not is_quantized(port) or _spans_usual_range(port)):
            return stored
        if "int" in port.dtype and not is_quantized(port):
            return levels.astype(port.dtype)
        raise InputError(
            f"The model does not say how pixels are scaled for its input {describe_ports([port])}. "
            "Give the scaling that it was trained with: --normalize 0..1, -1..1, 0..255, imagenet or MEAN/STD."
        )
    mean, std = (
        (metadata.mean or (0,), metadata.std) if normalize is None else _parse_normalization(normalize)
    )
    if {len(mean), len(std)} - {1, channels} or 0 in std:
        raise InputError(
            f"The normalisation needs 1 or {channels} values each, and no zero STD. Fix --normalize."
        )
    offset, divisor = (np.array(values, np.float32)[:, None] for values in (mean, std))
    tables = quantize((levels - offset) / divisor, port)
    # Where scaling and quantizing undo each other but for rounding, apps pass the pixels as they are.
    return stored if stored is not None and np.abs(tables.astype(int) - stored).max() <= 1 else tables


def _spans_usual_range(port: Port) -> bool:
    low, high = real_range(port)
    return any(np.allclose((low, high), usual, rtol=0, atol=0.01 * (high - low)) for usual in _USUAL_RANGES)


def _parse_normalization(text: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Mean and standard deviation, on the 0..255 scale, in RGB order."""
    if text.strip().lower() == "imagenet":
        return _IMAGENET
    try:
        if ".." in text:
            low, high = map(float, text.split(".."))
            std = 255 / (high - low)
            return (-low * std,), (std,)
        means, stds = (tuple(map(float, side.split(","))) for side in text.split("/"))
    except ValueError, ZeroDivisionError:
        raise InputError(
            f"--normalize is {text!r}. Give a range such as 0..1 or -1..1, imagenet, or MEAN/STD such as 127.5/127.5."
        ) from None
    if max(stds) < 1 and max(means) <= 1:
        raise InputError(f"--normalize {text} looks like the 0..1 scale. Multiply each number by 255.")
    return means, stds
