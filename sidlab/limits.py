"""Resource limits. Each exceeds ordinary use; input over a limit is rejected before it is processed."""

from dataclasses import dataclass

MAX_CHANNELS = 64
MIN_RATE_HZ = 4_000
MAX_RATE_HZ = 384_000
MIN_DURATION_S = 0.05  # shorter than any syllable

MAX_FEATURE_BYTES = 2 * 10**9  # per recording, in memory or exported
MAX_TEXT_BYTES = 16 * 10**6  # per metadata table, SAM label or experiment file
MAX_DEMO_UTTERANCES = 200_000  # 20,000 synthetic speakers at the default settings
MAX_SWEEP_POINTS = 1_000  # the number of systems times the length of every axis


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Size limits for decoding and unpacking, which a server lowers for untrusted files.

    Limits decide whether a file is accepted, never its decoded samples, so no digest includes them.

    Attributes
    ----------
    max_duration_s : float
        Maximum duration of one recording, in seconds.
    max_samples : int
        Maximum number of samples in one channel of one recording.
    max_upload_bytes : int
        Maximum total size of the files in one upload, or of one file object or pipe.
    max_unpacked_bytes : int
        Maximum total uncompressed size of the zip archives in one upload.
    max_archive_entries : int
        Maximum number of files in one upload, including the entries of its zip archives.
    """

    max_duration_s: float = 4 * 3600
    max_samples: int = 2 * 3600 * 192_000  # two hours at 192 kHz
    max_upload_bytes: int = 2 * 10**9
    max_unpacked_bytes: int = 8 * 10**9
    max_archive_entries: int = 100_000


DEFAULT_LIMITS = Limits()
