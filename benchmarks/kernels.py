"""Kernel throughput relative to the processor's measured peak.

An operation is one lane's add, multiply or fused multiply-add, and only those in the model's equations are
counted. The arithmetic peak is that of a multiply-add loop with no memory access. The memory peak is that of
copying as many bytes as the auditory image reads and writes.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from benchmarks.timing import BenchmarkContext, measure_cpu_s, print_table
from sidlab import AIM, Audio, KMeans, preset
from sidlab._runtime.simd import LANES, fma, reduce_sum, splat
from sidlab.auditory.aim.strobes import StrobedNAP
from sidlab.recognition.codebooks.nearest_neighbour import (
    compute_nearest_distances,
    refine_codewords,
    tile_vectors,
)

_N_ITERATIONS = 10**7


@njit(nogil=True)
def run_multiply_adds(x: float) -> float:
    a, b, c, d, e = splat(1), splat(2), splat(3), splat(4), splat(5)
    f, g, h, i, j = splat(6), splat(7), splat(8), splat(9), splat(10)
    for _ in range(_N_ITERATIONS):
        a, b, c, d, e = fma(a, x, x), fma(b, x, x), fma(c, x, x), fma(d, x, x), fma(e, x, x)
        f, g, h, i, j = fma(f, x, x), fma(g, x, x), fma(h, x, x), fma(i, x, x), fma(j, x, x)
    return reduce_sum(a + b + c + d + e + f + g + h + i + j)


def measure_operation_rates(context: BenchmarkContext) -> Iterator[tuple[str, float]]:
    yield "Limit", _N_ITERATIONS * 10 * LANES / measure_cpu_s(lambda: run_multiply_adds(0.5))
    aim, audio = AIM(), context.create_speech(5)
    filter_s = measure_cpu_s(lambda: sum(map(len, aim.iterate_cochlea_blocks(aim.split(audio)))))
    yield "Gammatone bank", len(audio) * 64 * 16 / filter_s
    nap_blocks, image_s = time_integration(audio)
    n_runs = sum(block.counts.sum() for block in nap_blocks) + 64 * audio.duration_s / aim.hop_s
    yield "Auditory image", n_runs * aim.integration.n_lags / image_s

    values = preset("sai-boxes").features(context.create_speech()).values
    vectors = np.ascontiguousarray(values[:, 0])
    initial_codewords, tiles = (
        KMeans(tolerance=0.5).learn_codebook(vectors, np.random.default_rng(0)),
        tile_vectors(vectors),
    )
    lloyd_s = measure_cpu_s(lambda: refine_codewords(vectors, tiles, initial_codewords.copy(), -1.0, 20))
    yield "k-means rounds", 20 * vectors.size * 64 / lloyd_s
    codebooks = np.ascontiguousarray(
        np.stack([values[offset : offset + 64].swapaxes(0, 1) for offset in range(30)])
    )
    yield (
        "Scoring",
        30
        * values[:512].size
        * 64
        / measure_cpu_s(lambda: compute_nearest_distances(values[:512], codebooks)),
    )


def time_integration(audio: Audio) -> tuple[list[StrobedNAP], float]:
    """Return the strobed NAP blocks of `audio`, and the CPU seconds of their temporal integration."""
    aim = AIM()
    nap_blocks = list(aim.strobing(aim.iterate_nap_blocks(aim.split(audio)), aim.centres_hz, aim.rate_hz))
    return nap_blocks, measure_cpu_s(
        lambda: sum(map(len, aim.integration(nap_blocks, aim.centres_hz, aim.rate_hz)))
    )


def measure_memory_rates(context: BenchmarkContext) -> Iterator[tuple[str, float]]:
    """Yield bytes per second. The reference copy uses the model's block size, for equal cache effects."""
    audio = context.create_speech(5)
    nap_blocks, image_s = time_integration(audio)
    n_bytes = sum(block.nap.nbytes for block in nap_blocks) + AIM().sai(audio).values.nbytes
    source, target = np.ones((2, n_bytes // len(nap_blocks) // 2), np.uint8)
    yield "Limit", n_bytes / measure_cpu_s(lambda: [np.copyto(target, source) for _ in nap_blocks])
    yield "Auditory image", n_bytes / image_s


def main(context: BenchmarkContext) -> None:
    for title, unit, measure in (
        ("Arithmetic", "operations", measure_operation_rates),
        ("Memory", "bytes", measure_memory_rates),
    ):
        rates = dict(measure(context))
        rows = ((name, rate / 1e9, 100 * rate / rates["Limit"]) for name, rate in rates.items())
        print_table(title, [f"10⁹ {unit} a second", "% of the limit"], rows)
