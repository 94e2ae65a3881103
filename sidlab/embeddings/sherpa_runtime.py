"""The calls into sherpa-onnx. Run as a script, it tests the model file that its argument names.

It imports nothing from sidlab, so that the script runs however sidlab was found.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
lazy import sherpa_onnx

RATE_HZ = 16_000
MIN_SAMPLES = RATE_HZ // 2


def create_extractor(path: Path) -> sherpa_onnx.SpeakerEmbeddingExtractor:
    """Load a model. sherpa-onnx exits the process if it is invalid."""
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(path), num_threads=1)
    return sherpa_onnx.SpeakerEmbeddingExtractor(config)


def compute_embedding(
    extractor: sherpa_onnx.SpeakerEmbeddingExtractor, samples: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Embed `samples` at RATE_HZ. Threads may share `extractor`, which releases the GIL.

    Input shorter than MIN_SAMPLES is repeated, because a variance over too few frames is NaN.
    """
    stream = extractor.create_stream()
    stream.accept_waveform(RATE_HZ, np.resize(samples, max(len(samples), MIN_SAMPLES)).data)
    stream.input_finished()
    return np.array(extractor.compute(stream), np.float32)


def _test_model(path: Path) -> None:
    extractor, rng = create_extractor(path), np.random.default_rng(0)
    for n_samples in (MIN_SAMPLES, 2 * RATE_HZ):  # an export may have a fixed number of frames
        embedding = compute_embedding(extractor, 0.05 * rng.standard_normal(n_samples, np.float32))
        if len(embedding) != extractor.dim:
            sys.exit(f"its output has {len(embedding)} values, and its output_dim is {extractor.dim}")
        if not (np.isfinite(embedding).all() and embedding.any()):
            sys.exit("its output is zero or not finite")


if __name__ == "__main__":
    try:
        _test_model(Path(sys.argv[1]))
    except RuntimeError as error:
        sys.exit(" ".join(str(error).split()))
