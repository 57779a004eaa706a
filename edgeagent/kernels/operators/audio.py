"""The audio front end of TensorFlow's speech models: a spectrogram, and its cepstral coefficients."""

import math
from typing import Any, NamedTuple

import numpy as np

from edgeagent.kernels.custom_options import read_options
from edgeagent.kernels.registry import FLOAT, INDEX, Run, operator
from edgeagent.kernels.site import Site


class Spectrogram(NamedTuple):
    window_size: int = 0
    stride: int = 0
    magnitude_squared: bool = False

    def of(self, samples: np.ndarray) -> np.ndarray:
        """From [samples, channels] to [channels, frames, bins]."""
        offsets = np.arange(self.window_size)
        starts = np.arange(0, len(samples) - self.window_size + 1, self.stride)
        hann = 0.5 - 0.5 * np.cos(2 * np.pi * offsets / self.window_size)
        frames = samples.T[:, starts[:, None] + offsets] * hann
        magnitudes = np.abs(np.fft.rfft(frames, 1 << (self.window_size - 1).bit_length()))
        return np.square(magnitudes) if self.magnitude_squared else magnitudes


class Mfcc(NamedTuple):
    upper_frequency_limit: int = 0
    lower_frequency_limit: int = 0
    filterbank_channel_count: int = 0
    dct_coefficient_count: int = 0

    def of(self, powers: np.ndarray, rate_hz: np.ndarray) -> np.ndarray:
        """From a spectrogram of squared magnitudes."""
        bands = np.sqrt(powers, dtype=np.float64) @ self._filterbank(powers.shape[-1], rate_hz.item())
        count = self.filterbank_channel_count
        angles = np.outer(np.arange(count) + 0.5, np.arange(self.dct_coefficient_count)) * np.pi / count
        return np.log(np.maximum(bands, 1e-12)) @ (math.sqrt(2 / count) * np.cos(angles))

    def _filterbank(self, bins: int, rate_hz: int) -> np.ndarray:
        """Triangles of equal width in mels, as a matrix of [bins, bands]."""
        low_hz, high_hz = int(self.lower_frequency_limit), int(self.upper_frequency_limit)
        bin_hz = rate_hz / 2 / max(bins - 1, 1)
        if high_hz >= bins * bin_hz:
            raise ValueError(f"{bins} bins at {rate_hz} Hz do not reach {high_hz} Hz")
        edges, spacing = np.linspace(
            _mels(low_hz), _mels(high_hz), self.filterbank_channel_count + 2, retstep=True
        )
        weights = np.maximum(1 - np.abs(_mels(np.arange(bins)[:, None] * bin_hz) - edges[1:-1]) / spacing, 0)
        weights[: int(1.5 + low_hz / bin_hz)] = 0
        return weights


def _mels(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


@operator("CUSTOM:AudioSpectrogram", FLOAT)
def _audio_spectrogram(site: Site) -> Run:
    spectrogram = read_options(site, Spectrogram)
    if spectrogram.window_size < 2 or spectrogram.stride < 1:
        raise site.unsupported("its window or stride is too small")
    return spectrogram.of


@operator("CUSTOM:Mfcc", FLOAT, INDEX)
def _mfcc(site: Site) -> Run:
    mfcc = read_options(site, Mfcc)
    if not 0 <= mfcc.lower_frequency_limit < mfcc.upper_frequency_limit or mfcc.filterbank_channel_count < 1:
        raise site.unsupported("its options describe no filter bank")
    return mfcc.of
