"""The user's inputs, of whatever kind, as samples that fit a model. Files are read one at a time."""

import os
import runpy
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeagent.arrays import to_array
from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile, Port, Signature
from edgeagent.samples import (
    ARRAY_SUFFIXES,
    RAW_SUFFIXES,
    by_position,
    describe_ports,
    list_inputs,
    position_of,
    raw_value,
)
from edgehost.inputs import Sample
from edgehost.inputs.metadata import PortMetadata, read_metadata
from edgehost.inputs.tensors import MAX_INPUT_BYTES, fit_array, sized_ports, zeros
from edgehost.options import Options, split_pairs

if TYPE_CHECKING:
    from edgehost.inputs.audio import AudioDecoder
    from edgehost.inputs.images import ImageDecoder

# HEIC is listed so that phones' photos get an error that names them, and are not passed over.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif", ".heic",
)  # fmt: skip
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
SUFFIXES = ARRAY_SUFFIXES + RAW_SUFFIXES + IMAGE_SUFFIXES + AUDIO_SUFFIXES


class InputReader:
    """`options.inputs` is a file, a folder, an array, a mapping of arrays by name, or a list of those."""

    def __init__(self, model: ModelFile, signature: Signature, options: Options) -> None:
        self._model, self._signature, self._options = model, signature, options
        self._ports = sized_ports(signature.inputs, options)
        self.notes: list[str] = []
        self.carry = state_pairs(signature, options)
        self._needed = [position for position in range(len(self._ports)) if position not in dict(self.carry)]
        self._preprocess = _load_function(options.preprocess)
        given = options.inputs if isinstance(options.inputs, list | tuple) else [options.inputs]
        lists = [self._expand(item) for item in given]
        self.sources = lists[0] if len(lists) == 1 else [source for found in lists for source in found]
        if not self.sources:
            raise InputError("The list of inputs is empty. Give at least one.")
        is_path = isinstance(options.inputs, str | os.PathLike)
        self.origin = os.fspath(options.inputs) if is_path else f"{len(self.sources)} given"
        self.is_one_sequence = options.keep_state or bool(self.carry)

    def __iter__(self) -> Iterator[Sample]:
        for number in range(len(self.sources)):
            yield from self.read(number)

    def read(self, number: int) -> Iterator[Sample]:
        """The samples of one source: one, or a sound file's windows."""
        source = self.sources[number]
        is_file = isinstance(source, Path)
        name = source.stem if is_file else str(number)
        is_clip = is_file and self._options.hop is not None and source.suffix.lower() in AUDIO_SUFFIXES
        follows = number > 0 and (self._options.keep_state or (self.is_one_sequence and not is_clip))
        try:
            for window, arrays in enumerate(self._arrays(source) if is_file else [source]):
                yield self._sample(f"{name}.{window:04}" if is_clip else name, arrays, follows or window > 0)
        except InputError as error:
            raise InputError(f"{source if is_file else f'Input {number}'}: {error}") from None
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}. Check the file.") from None

    def _expand(self, item: Any) -> Sequence[Any]:
        if not isinstance(item, str | os.PathLike):
            return [item]
        if "*" in os.fspath(item) and not os.path.exists(item):
            raise InputError(f"The input {item} is a pattern. Name the folder: all its files are read.")
        files, skipped = list_inputs(Path(item), None if self._preprocess else SUFFIXES)
        if skipped:
            more = f" and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
            self.notes.append(f"Passed over in {item}, as no inputs: {', '.join(skipped[:3])}{more}.")
        return files

    def _sample(self, name: str, arrays: Any, continues: bool) -> Sample:
        if not isinstance(arrays, Mapping):
            arrays = {self._only_port.name: arrays}
        given = by_position(arrays, self._ports, self._needed)
        values = [
            fit_array(given[position], port) if position in given else zeros(port)
            for position, port in enumerate(self._ports)
        ]
        return Sample(name, values, continues)

    def _arrays(self, path: Path) -> Iterator[Any]:
        suffix = path.suffix.lower()
        if self._preprocess:
            yield _call(self._preprocess, path)
        elif suffix in ARRAY_SUFFIXES:
            yield load_arrays(path)
        elif suffix in IMAGE_SUFFIXES:
            yield self._images.decode(path)
        elif suffix in AUDIO_SUFFIXES:
            yield from self._audio.windows(path)
        elif suffix in RAW_SUFFIXES:
            yield to_array(raw_value(path.read_bytes(), self._only_port))
        else:
            raise InputError(
                "Its suffix names no kind of input. Give an .npy, .npz, .raw, picture or sound file, "
                "or read it with --preprocess FILE.py:FUNC."
            )

    @cached_property
    def _only_port(self) -> Port:
        if len(self._needed) != 1:
            ports = describe_ports([self._ports[position] for position in self._needed])
            raise InputError(
                f"It gives one array, but the model takes {ports}. Give an .npz with one per input."
            )
        return self._ports[self._needed[0]]

    @cached_property
    def _metadata(self) -> PortMetadata:
        return read_metadata(self._model, self._signature)[0][self._needed[0]]

    @cached_property
    def _images(self) -> ImageDecoder:
        from edgehost.inputs.images import ImageDecoder

        return ImageDecoder(self._only_port, self._metadata, self._options)

    @cached_property
    def _audio(self) -> AudioDecoder:
        from edgehost.inputs.audio import AudioDecoder

        return AudioDecoder(self._only_port, self._metadata, self._options, self.notes)


def state_pairs(signature: Signature, options: Options) -> list[tuple[int, int]]:
    """The position of each input that `--state` feeds, with that of its output."""
    pairs = [
        (position_of(target, signature.inputs, "input"), position_of(source, signature.outputs, "output"))
        for source, target in split_pairs(options.state, "--state").items()
    ]
    for position, source in pairs:
        _check_feedback(signature.outputs[source], sized_ports(signature.inputs, options)[position])
    return pairs


def load_arrays(path: Path) -> np.ndarray | dict[str, np.ndarray]:
    """An .npy file's array or an .npz file's arrays. Pickled objects are refused."""
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            if isinstance(loaded, np.ndarray):
                return loaded
            if sum(member.file_size for member in loaded.zip.infolist()) > MAX_INPUT_BYTES:
                raise ValueError("its arrays take over 2 GB")
            return dict(loaded)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is no numpy file, or holds pickled objects" if "pickle" in str(error) else error
        raise InputError(
            f"It cannot be read as numpy arrays: {cause}. Save plain arrays with numpy."
        ) from None


def _check_feedback(output: Port, target: Port) -> None:
    is_resizable = -1 in (*output.shape_signature, *target.shape_signature)
    same_type = (output.dtype, output.scales, output.zero_points) == (
        target.dtype,
        target.scales,
        target.zero_points,
    )
    if not same_type or not (is_resizable or output.shape == target.shape):
        raise InputError(
            f"--state cannot feed {describe_ports([output])} to {describe_ports([target])}: "
            "their types, shapes or quantization differ. Check the names."
        )


def _load_function(given: Any) -> Callable[[Path], Any] | None:
    if given is None or callable(given):
        return given
    file, _, name = str(given).rpartition(":")
    if not os.path.isfile(file):
        raise InputError(
            f"--preprocess is {given!r}. Give a Python file that exists and a function: FILE.py:FUNC."
        )
    function = _call(runpy.run_path, file).get(name)
    if not callable(function):
        raise InputError(f"{file} has no function {name!r}. Check --preprocess.")
    return function


def _call(users_code: Callable[..., Any], argument: Any) -> Any:
    try:
        return users_code(argument)
    except Exception as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{frame.filename}, line {frame.lineno}"
        raise InputError(
            f"The --preprocess code raised {type(error).__name__}: {error} ({where})."
        ) from error
