"""The stabilised auditory image (SAI) front end."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sidlab.audio import Audio
from sidlab.auditory.aim.boxes import Box, Cutting, SingleBox
from sidlab.auditory.aim.model import AIM
from sidlab.features import Features
from sidlab.frontends.base import FrontEnd


class SAI(FrontEnd):
    """Box features of the stabilised auditory image: one stream per box, of 48 features by default.

    Parameters
    ----------
    aim : AIM
        The auditory model. Audio is normalised to an RMS of 0.05 before it.
    cutting : Cutting
        The box layout: `SingleBox` or `Tiling`.

    Raises
    ------
    SettingError
        If a box does not fit in the image.

    References
    ----------
    Iliadi and Bleeck, section 2.2.
    """

    aim: AIM = Field(AIM(), title="Auditory model")
    cutting: Cutting = Field(
        SingleBox(), title="Boxes", description="One box, or a tiling of the whole image."
    )

    @model_validator(mode="after")
    def _validate_boxes(self) -> Self:
        self.list_boxes()
        return self

    def list_boxes(self) -> tuple[Box, ...]:
        """Return the box of each stream."""
        return self.cutting.list_boxes(self.aim.n_channels, self.aim.integration.n_lags)

    def blocks(self, audio: Audio) -> Iterator[Features]:
        """Yield the features of `audio` in blocks of shape (n_frames, n_boxes, base_channels + base_lags)."""
        boxes, hop_s, frame_offset = self.list_boxes(), self.aim.hop_s, 0
        n_lags = max(box.lags.stop for box in boxes)
        sound = self.aim.split(audio.resample(self.aim.rate_hz).normalise(), n_lags)
        for frames in self.aim.image_blocks(sound, n_lags):
            times_s = (frame_offset + 1.0 + np.arange(len(frames))) * hop_s
            yield Features(self.cutting.compute_margins(frames, boxes), times_s)
            frame_offset += len(frames)
