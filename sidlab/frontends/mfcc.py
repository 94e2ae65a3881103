"""The mel-frequency cepstral coefficient (MFCC) front end."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field, model_validator
lazy from scipy import fft

from sidlab._runtime.simd import kernel
from sidlab.audio import Audio, Floats, seconds_to_samples
from sidlab.errors import SettingError
from sidlab.features import Features
from sidlab.frontends.base import FrontEnd

_BLOCK_FRAMES = 512
_POWER_FLOOR = 1e-8  # about 75 dB below speech; keeps the logarithm of digital silence finite


class MFCC(FrontEnd):
    """Mel-frequency cepstral coefficients: the orthonormal DCT-II of mel band powers in dB.

    The paper specifies 40 coefficients and 25 ms frames. The other defaults are ours, after Slaney's
    Auditory Toolbox.

    Parameters
    ----------
    rate_hz : int
        Sample rate to which audio is resampled. The bands extend to half of it.
    n_coefficients : int
        Number of coefficients.
    first_coefficient : {0, 1}
        The default omits coefficient 0, the frame level, which would weaken the baseline in noise.
    n_bands : int
        Number of triangular mel filters; at least `first_coefficient + n_coefficients`.
    frame_ms, hop_ms : float
        Length and step of the Hann window.

    References
    ----------
    Iliadi and Bleeck, section 3.2.
    """

    rate_hz: int = Field(16_000, ge=4000, le=96_000, title="Rate", description="The bands reach half of it.")
    n_coefficients: int = Field(
        40, ge=1, le=128, title="Coefficients", description="More of them keep finer spectral detail."
    )
    first_coefficient: int = Field(
        1, ge=0, le=1, title="First coefficient", description="Coefficient 0 is the frame's loudness."
    )
    n_bands: int = Field(
        41, ge=4, le=128, title="Mel bands", description="Triangular filters on the mel scale."
    )
    frame_ms: float = Field(25, ge=5, le=100, title="Frame", description="Length of the Hann window.")
    hop_ms: float = Field(10, ge=2, le=100, title="Frame step", description="Time between two frames.")

    @model_validator(mode="after")
    def _validate_bands(self) -> Self:
        if (min_bands := self.first_coefficient + self.n_coefficients) > self.n_bands:
            raise SettingError(f"n_coefficients requires n_bands of {min_bands} or more, not {self.n_bands}")
        return self

    def blocks(self, audio: Audio) -> Iterator[Features]:
        """Yield the coefficients of `audio` in blocks of shape (n_frames, 1, n_coefficients)."""
        samples = audio.resample(self.rate_hz).normalise().samples
        frame_length = seconds_to_samples(self.frame_ms / 1000, self.rate_hz)
        hop = seconds_to_samples(self.hop_ms / 1000, self.rate_hz)
        if len(samples) < frame_length:
            return
        window = np.hanning(frame_length + 1)[:-1].astype(np.float32)
        n_fft = 1 << (frame_length - 1).bit_length()
        frames = sliding_window_view(samples, frame_length)[::hop]
        bands = _design_mel_bands(self.n_bands, n_fft, self.rate_hz)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            spectra = fft.rfft(frames[start : start + _BLOCK_FRAMES] * window, n_fft)
            levels_db = 10 * np.log10(_compute_band_powers(spectra, bands) + _POWER_FLOOR)
            cepstra = fft.dct(levels_db, norm="ortho")
            values = cepstra[:, None, self.first_coefficient : self.first_coefficient + self.n_coefficients]
            yield Features(values, ((start + np.arange(len(values))) * hop + frame_length / 2) / self.rate_hz)


@lru_cache(maxsize=8)
def _design_mel_bands(n_bands: int, n_fft: int, rate_hz: int) -> Floats:
    """Design unit-area triangles (n_bands, n_bins), spaced linearly to 1 kHz and logarithmically above."""
    mels_per_neper = 27 / np.log(6.4)
    mels: NDArray = np.linspace(0, 15 + mels_per_neper * np.log(rate_hz / 2000), n_bands + 2)[:, None]
    edges_hz = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) / mels_per_neper))
    low_hz, peak_hz, high_hz = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    bins_hz = np.fft.rfftfreq(n_fft, 1 / rate_hz)
    lower_slopes = (bins_hz - low_hz) / (peak_hz - low_hz)
    triangles = np.minimum(lower_slopes, (high_hz - bins_hz) / (high_hz - peak_hz)).clip(min=0)
    return (triangles * 2 / (high_hz - low_hz)).astype(np.float32)


@kernel
def _compute_band_powers(spectra: NDArray[np.complex64], bands: Floats) -> Floats:
    """Compute band powers (n_frames, n_bands), skipping the zero weights that dominate `bands`."""
    powers = np.zeros((len(spectra), len(bands)), np.float32)
    for band in range(len(bands)):
        for k in range(bands.shape[1]):
            weight = bands[band, k]
            if weight > 0:
                for frame in range(len(spectra)):
                    value = spectra[frame, k]
                    powers[frame, band] += weight * (value.real * value.real + value.imag * value.imag)
    return powers
