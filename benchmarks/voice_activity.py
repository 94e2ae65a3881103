"""Measure voice activity detection on recorded speech. docs/voice-activity.md describes the method."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng
from threadpoolctl import threadpool_limits

import sidlab
from benchmarks.non_speech_sounds import RATE_HZ, SYNTHESISERS, convert_to_whisper, synthesise_sound
from benchmarks.timing import measure_cpu_s, measure_peak_mb, print_table
from sidlab import Audio, Corpus, Gallery
from sidlab.noise import SimulatedRoom, TelephoneLine
from sidlab.speech.silence_removal import STEP_S, PauseGate
from sidlab.speech.speech_detection import is_speech
from sidlab.speech.voice_activity import VoiceActivity

ENROLMENT_S, CLIP_S, SOUND_S, WAIT_S = 20, 4, 4, (20, 5)
N_TALKERS = 8

type Samples = np.ndarray
type Source = Callable[[float, Generator], Samples]  # from a duration in seconds to a sound with an RMS of 1
type Clips = list[tuple[str, Samples]]  # each with its speaker


def draw_excerpt(samples: Samples, duration_s: float, rng: Generator) -> Samples:
    excerpt = samples.take(rng.integers(len(samples)) + np.arange(round(duration_s * RATE_HZ)), mode="wrap")
    return excerpt / excerpt.std()


def load_speech(corpus: Corpus, speaker: str) -> Samples:
    """Concatenate the speaker's utterances without pauses, each at an RMS of 1."""
    recordings = (utterance.load().resample(RATE_HZ) for utterance in corpus.get_utterances(speaker))
    return np.concatenate([PauseGate()(audio).audio.normalise(1).samples for audio in recordings])


def add_noise(source: Source, snr_db: float, samples: Samples, rng: Generator) -> Samples:
    return samples + 10 ** (-snr_db / 20) * source(len(samples) / RATE_HZ, rng)


def measure_speech(clips: Clips, sources: dict[str, Source], rng: Generator) -> Iterator[tuple]:
    """Yield, for each degradation, the clips that are accepted and the audio that is retained."""
    conditions = {
        "Clean": lambda samples, _: samples,
        "First second": lambda samples, _: samples[:RATE_HZ],
        "Synthetic whisper": convert_to_whisper,
        "Simulated room": lambda samples, rng: SimulatedRoom().apply(Audio(samples, RATE_HZ), rng).samples,
        "Simulated telephone": lambda samples, rng: (
            TelephoneLine().apply(Audio(samples, RATE_HZ), rng).samples
        ),
    }
    snrs_db = {"white noise": (0, -5), "room tone": (0, -5), "babble": (0, -5), "chords": (20, 10)}
    for name, source in sources.items():
        if name in snrs_db or name not in SYNTHESISERS or name in {"mains buzz", "rain"}:
            for snr_db in snrs_db.get(name, (0,)):
                conditions[f"Over {name}, {snr_db} dB SNR"] = partial(add_noise, source, snr_db)
    for name, degrade in conditions.items():
        rows = []
        for _, samples in clips:
            result = VoiceActivity()(audio := Audio(degrade(samples, rng), RATE_HZ))
            gated_indices = PauseGate()(audio).step_indices
            is_equal = np.array_equal(result.step_indices, gated_indices)
            rows.append((result.is_speech, np.isin(gated_indices, result.step_indices).mean(), is_equal))
        yield name, *100 * np.mean(rows, axis=0)


def measure_clip(gallery: Gallery, speaker: str, samples: Samples, start_s: float) -> tuple:
    """Return the speech retained in percent, the other seconds retained, and each gate's correct ranking."""
    audio = Audio(samples, RATE_HZ)
    gated, detected = PauseGate()(audio), VoiceActivity()(audio)
    offsets_s = detected.step_indices * STEP_S - start_s
    is_inside = (offsets_s >= 0) & (offsets_s < CLIP_S)
    is_correct = [gallery.identify(result.audio).speaker == speaker for result in (gated, detected)]
    return 100 * is_inside.sum() * STEP_S / CLIP_S, (~is_inside).sum() * STEP_S, *100 * np.array(is_correct)


def measure_sounds(
    gallery: Gallery, clips: Clips, sources: dict[str, Source], rng: Generator
) -> Iterator[tuple]:
    """Yield the results for each sound alone, and before and after each clip at a random level."""
    for name, source in sources.items():
        rows = []
        for speaker, samples in clips:
            before, after = (10 ** rng.uniform(-0.5, 0.5) * source(SOUND_S, rng) for _ in range(2))
            results = measure_clip(gallery, speaker, np.concatenate([before, samples, after]), SOUND_S)
            rows.append((100 * is_speech(Audio(before, RATE_HZ)), *results))
        yield name, *np.mean(rows, axis=0)


def measure_waits(
    gallery: Gallery, clips: Clips, sources: dict[str, Source], rng: Generator
) -> Iterator[tuple]:
    """Yield the results for clips with `WAIT_S` before and after them, in continuous noise."""
    for name, source in sources.items():
        for snr_db in (20, 10):
            rows = []
            for speaker, samples in clips:
                noisy_samples = add_noise(source, snr_db, np.pad(samples, np.multiply(WAIT_S, RATE_HZ)), rng)
                rows.append(measure_clip(gallery, speaker, noisy_samples, WAIT_S[0]))
            yield f"{name}, {snr_db} dB SNR", *np.mean(rows, axis=0)


def measure_speed(samples: Samples) -> Iterator[tuple]:
    for duration_s in (0.5, 4, 60, 3600):
        detect = partial(VoiceActivity(), Audio(np.resize(samples, round(duration_s * RATE_HZ)), RATE_HZ))
        cpu_s = measure_cpu_s(detect, 1 if duration_s > 60 else 20)
        yield f"{duration_s} s", 1000 * cpu_s, duration_s / cpu_s, measure_peak_mb(detect)


def load_sources(paths: list[str]) -> dict[str, Source]:
    recordings = {Path(path).stem: sidlab.read(path).resample(RATE_HZ).samples for path in paths}
    return {f"recorded {name}": partial(draw_excerpt, samples) for name, samples in recordings.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.voice_activity", description=__doc__)
    parser.add_argument("corpus", help="a directory of speakers with 28 s of speech or more each")
    parser.add_argument("--noises", nargs="*", default=[], metavar="FILE", help="recorded background noises")
    parser.add_argument("--music", nargs="*", default=[], metavar="FILE", help="recorded music")
    parser.add_argument("--speakers", type=int, default=20, help="the number of speakers to enrol")
    parser.add_argument("--skip", type=int, default=0, help="the number of speakers to pass over")
    parser.add_argument("--system", default="mfcc")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    corpus, rng = Corpus.from_folder(options.corpus), default_rng(options.seed)
    names = corpus.speakers[options.skip :][: options.speakers + N_TALKERS]
    speech = {name: load_speech(corpus, name) for name in names}
    talkers = [speech.pop(name) for name in names[-N_TALKERS:]]
    babble = sum(draw_excerpt(samples, 60, rng) for samples in talkers)
    last_samples = {name: samples[-2 * CLIP_S * RATE_HZ :] for name, samples in speech.items()}
    clips = [(name, clip / clip.std()) for name in speech for clip in np.split(last_samples[name], 2)]
    gallery = Gallery(sidlab.preset(options.system).replace({"pauses": None, "open_set": None})).enroll(
        {name: Audio(samples, RATE_HZ).crop(0, ENROLMENT_S) for name, samples in speech.items()}
    )
    synthetic = {name: partial(synthesise_sound, name) for name in SYNTHESISERS}
    noises, music = load_sources(options.noises), load_sources(options.music)

    accuracy = np.mean([gallery.identify(Audio(clip, RATE_HZ)).speaker == name for name, clip in clips])
    print(f"{len(clips)} clips of {len(speech)} speakers; accuracy on clean clips {accuracy:.0%}")
    rows = measure_speech(clips, synthetic | {"babble": partial(draw_excerpt, babble)} | noises, rng)
    print_table("Speech", ["Accepted (%)", "Retained (%)", "Same as the gate (%)"], rows)
    columns = ["Speech retained (%)", "Sound retained (s)", "Accuracy, gate (%)", "Accuracy, detector (%)"]
    rows = measure_sounds(gallery, clips, synthetic | noises | music, rng)
    print_table("Sound", ["Alone, taken for speech (%)", *columns], rows)
    print_table(
        "Wait", columns, measure_waits(gallery, clips, {"room tone": synthetic["room tone"]} | noises, rng)
    )
    print_table("Duration", ["CPU time (ms)", "× real time", "Peak memory (MB)"], measure_speed(talkers[0]))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
