"""Export of auditory image frames as NPZ and CSV, in physical units."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.pitch import find_pitch


def encode_npz(arrays: Mapping[str, Any]) -> bytes:
    """Encode the named `arrays` as the content of an NPZ file."""
    file = BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def encode_frame_npz(hearings: Sequence[Hearing], time_s: float, start_s: float = 0) -> bytes:
    """Encode each hearing's frame at `time_s` as NPZ, with its axes, profiles and pitch.

    `start_s` is added to the saved time. With several `hearings`, the keys end in _a, _b and so on.
    """
    arrays: dict[str, ArrayLike] = {}
    for letter, hearing in zip(ascii_lowercase, hearings, strict=False):
        frame = hearing.image_at(time_s)
        pitch = find_pitch(frame.temporal_profile, frame.rate_hz)
        names = "values", "centres_hz", "lags_s", "temporal_profile", "spectral_profile"
        fields = {name: getattr(frame, name) for name in names}
        fields |= {"pitch_hz": pitch.hz, "pitch_strength": pitch.strength}
        fields["time_s"] = start_s + (hearing.get_frame_index(time_s) + 1) * hearing.aim.hop_s
        arrays |= {name + f"_{letter}" * (len(hearings) > 1): value for name, value in fields.items()}
    return encode_npz(arrays)


def encode_frame_csv(hearings: Sequence[Hearing], time_s: float) -> bytes:
    """Encode each hearing's frame at `time_s` as CSV, one row per point; `panel` numbers them from 1."""
    rows = []
    for panel, hearing in enumerate(hearings, 1):
        frame = hearing.image_at(time_s)
        columns = np.broadcast_arrays(panel, frame.centres_hz[:, None], 1000 * frame.lags_s, frame.values)
        rows.append(np.stack(columns, -1).reshape(-1, 4))
    file = BytesIO()
    np.savetxt(file, np.vstack(rows), "%.7g", ",", header="panel,centre_hz,interval_ms,activity", comments="")
    return file.getvalue()
