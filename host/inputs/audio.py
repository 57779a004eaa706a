"""From a sound file to input tensors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from edgeagent.errors import InputError
from edgeagent.model.file import Port
from edgeagent.samples import describe_ports
from edgehost.inputs.metadata import PortMetadata
from edgehost.inputs.tensors import is_quantized, quantize
from edgehost.options import Options

_BLOCK_FRAMES = 1 << 16


class AudioDecoder:
    """Mono waveforms from -1 to 1, at the model's rate. Raises InputError at once if that cannot be known."""

    def __init__(self, port: Port, metadata: PortMetadata, options: Options, notes: list[str]) -> None:
        shape = port.shape_signature
        lengths = [size for size in shape if size > 1] or [size for size in shape if size == -1][-1:]
        if len(lengths) != 1 or not ("float" in port.dtype or port.dtype == "int16" or is_quantized(port)):
            raise InputError(
                f"The input {describe_ports([port])} is not a mono waveform. If the model takes features such as "
                "a spectrogram, compute them with --preprocess FILE.py:FUNC."
            )
        rate = options.sample_rate or metadata.sample_rate
        if rate is None:
            raise InputError(
                "The model does not say what sample rate it takes. Give it: --sample-rate 16000."
            )
        self._port, self._rate, self._hop, self._notes = port, rate, options.hop, notes
        self._length = lengths[0]  # -1: the whole clip.

    def windows(self, path: Path) -> Iterator[np.ndarray]:
        """Without a hop, the clip's start. With one, all of it; the last window is padded with silence."""
        blocks = self._blocks(path)
        if self._length == -1:
            yield self._stored(np.concatenate(list(blocks)))
            return
        pending, start, covered = np.empty(0, np.float32), 0, 0  # Positions are within `pending`.
        for block in blocks:
            dropped = min(start, len(pending))
            pending, start, covered = (
                np.concatenate([pending[dropped:], block]),
                start - dropped,
                covered - dropped,
            )
            while start + self._length < len(pending):
                yield self._stored(pending[start : start + self._length])
                if self._hop is None:
                    self._note_rest()
                    return
                start, covered = start + self._hop, start + self._length
        if max(start, covered) < len(pending):
            yield self._stored(np.pad(pending[start:], (0, start + self._length - len(pending))))

    def _blocks(self, path: Path) -> Iterator[np.ndarray]:
        try:
            with open(path, "rb") as stream, soundfile.SoundFile(stream) as file:
                if not file.frames:
                    raise InputError("It holds no sound. Record or export it again.")
                resampler = soxr.ResampleStream(file.samplerate, self._rate, 1)
                for block in file.blocks(_BLOCK_FRAMES, dtype="float32", always_2d=True):
                    mono = block.mean(axis=1)
                    is_last = file.tell() >= file.frames
                    yield mono if file.samplerate == self._rate else resampler.resample_chunk(mono, is_last)
        except soundfile.LibsndfileError as error:
            raise InputError(f"It cannot be read as sound: {error.error_string} Save it as WAV.") from None

    def _stored(self, wave: np.ndarray) -> np.ndarray:
        is_pcm = self._port.dtype == "int16" and not is_quantized(self._port)
        return quantize(wave * 32768 if is_pcm else wave, self._port)

    def _note_rest(self) -> None:
        note = (
            f"The model takes {self._length / self._rate:.3g} s, so only the start of longer clips was used. "
            f"--hop {self._length} covers them whole."
        )
        if note not in self._notes:
            self._notes.append(note)
