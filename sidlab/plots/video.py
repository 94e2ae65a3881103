"""MP4 export of auditory images, in H.264 and AAC for compatibility with browsers and slide programs."""

from collections.abc import Sequence
from io import BytesIO

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from sidlab.audio import Audio
from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.pitchogram import MIN_LAG_S
from sidlab.plots import theme
from sidlab.plots.movie import Movie, build_movies

FRAMES_PER_S = 30
_AUDIO_RATE_HZ = 48_000
_HEIGHT_PX = 720
_BACKGROUND_COLOUR, _PANEL_COLOUR, _TEXT_COLOUR = "#0e1117", "#1b1f28", "#e8eaed"


def video(
    hearings: Sequence[Hearing],
    titles: Sequence[str] = (),
    with_difference: bool = False,
    log_lags: bool = False,
    start_s: float = 0,
    audio_index: int = 0,
) -> bytes:
    """Encode auditory images as an MP4 video with axes, profiles, pitch and formant markers, and audio.

    Parameters
    ----------
    hearings : sequence of Hearing
        The sounds to show side by side, on one colour scale.
    titles : sequence of str
        One title per hearing, in Latin letters. By default there are none.
    with_difference : bool
        Add a panel of the second image minus the first.
    log_lags : bool
        Use a logarithmic lag axis.
    start_s : float
        An offset in seconds, added to the displayed time.
    audio_index : int
        The index in `hearings` of the sound for the audio track.

    Returns
    -------
    bytes
        An MP4 file: H.264 at 30 frames per second, 1280 × 720 pixels (1920 × 720 for several panels), with
        mono AAC audio at 48 kHz.

    Raises
    ------
    SettingError
        If the models of `hearings` have different frame steps.
    """
    all_movies = build_movies(hearings, titles or [""] * len(hearings), with_difference)
    sound_movies = all_movies[: len(hearings)]
    scales = {
        name: max(1e-12, *(movie.scales[name] for movie in sound_movies)) for name in all_movies[0].scales
    }
    n_panels = len(all_movies)
    width = 1280 if n_panels == 1 else 1920
    background = Image.new("RGB", (width, _HEIGHT_PX), _BACKGROUND_COLOUR)
    panels = [
        _Panel(movie, index * width // n_panels, width // n_panels, log_lags)
        for index, movie in enumerate(all_movies)
    ]
    for panel in panels:
        panel.draw_axes(background)

    file = BytesIO()
    with av.open(file, "w", "mp4") as container:
        video_stream = container.add_stream("libx264", FRAMES_PER_S, {"preset": "veryfast", "crf": "20"})
        encoder = video_stream.cctx
        encoder.width, encoder.height, encoder.pix_fmt = width, _HEIGHT_PX, "yuv420p"
        # Frames are converted with BT.601, but players assume BT.709 for untagged video of this size.
        encoder.colorspace = 6
        audio_stream = container.add_stream("aac", _AUDIO_RATE_HZ, layout="mono")
        container.mux(audio_stream.encode(_build_audio_frame(hearings[audio_index].audio)))
        container.mux(audio_stream.encode())
        duration_s = max(hearing.audio.duration_s for hearing in hearings)
        for index in range(int(np.ceil(duration_s * FRAMES_PER_S))):
            canvas, time_s = background.copy(), (index + 0.5) / FRAMES_PER_S
            for panel in panels:
                profile_movies = sound_movies if panel.movie.is_signed else [panel.movie]
                panel.draw_frame(canvas, time_s, scales, profile_movies)
            panels[0].draw_text(canvas, width - 16, _HEIGHT_PX - 22, f"{start_s + time_s:.2f} s", "rm")
            container.mux(video_stream.encode(av.VideoFrame.from_ndarray(np.asarray(canvas), "rgb24")))
        container.mux(video_stream.encode())
    return file.getvalue()


def _build_audio_frame(audio: Audio) -> av.AudioFrame:
    samples = audio.resample(_AUDIO_RATE_HZ).samples
    frame = av.AudioFrame.from_ndarray(samples[None] / max(1, np.abs(samples).max()), "fltp", "mono")
    frame.sample_rate, frame.pts = _AUDIO_RATE_HZ, 0
    return frame


class _Panel:
    """The region of a video frame that shows one movie. Coordinates are in pixels from the top left."""

    top, bottom, temporal_bottom, gap = 50, 520, 650, 10

    def __init__(self, movie: Movie, left: int, width: int, log_lags: bool) -> None:
        self.movie, self.log_lags, self.spectral_width = movie, log_lags, min(170, width // 6)
        self.left, self.right = left + 96, left + width - self.spectral_width - self.gap - 16
        self.spectral_left, self.font = self.right + self.gap, ImageFont.load_default(20)
        self.spectral_right = self.spectral_left + self.spectral_width
        max_lag_ms = 1000 * movie.n_lags / movie.rate_hz
        min_lag_ms = min(1000 * MIN_LAG_S, max_lag_ms / 4) * log_lags
        spacing = np.geomspace if log_lags else np.linspace
        self.columns_ms = spacing(min_lag_ms, max_lag_ms, self.right - self.left, endpoint=False)
        self.lags = (self.columns_ms * movie.rate_hz / 1000).astype(int)

    def compute_x(self, lag_ms: float) -> float:
        return self.left + float(np.searchsorted(self.columns_ms, lag_ms))

    def compute_y(self, channels: NDArray | float) -> NDArray:
        fractions = (np.asarray(channels) + 0.5) / len(self.movie.centres_hz)
        return self.bottom - fractions * (self.bottom - self.top)

    def draw_text(
        self, canvas: Image.Image, x: float, y: float, text: str, anchor: str, colour: str = _TEXT_COLOUR
    ) -> None:
        ImageDraw.Draw(canvas).text((x, y), text, colour, self.font, anchor)

    def draw_axes(self, canvas: Image.Image) -> None:
        painter, axis_y = ImageDraw.Draw(canvas), self.temporal_bottom
        painter.rectangle((self.left, self.bottom + self.gap, self.right, axis_y), _PANEL_COLOUR)
        painter.rectangle((self.spectral_left, self.top, self.spectral_right, self.bottom), _PANEL_COLOUR)
        for channel, label in self.movie.frequency_ticks:
            y = float(self.compute_y(channel))
            painter.line((self.left - 6, y, self.left, y), _TEXT_COLOUR)
            self.draw_text(canvas, self.left - 10, y, label, "rm")
        log_ticks_ms = np.outer(10.0 ** np.arange(-2, 4), [1, 2, 5]).ravel()
        first_ms, last_ms = self.columns_ms[[0, -1]]
        step_ms = log_ticks_ms[np.searchsorted(log_ticks_ms, 70 * last_ms / len(self.lags))]
        for tick_ms in log_ticks_ms if self.log_lags else np.arange(0, last_ms, step_ms):
            if first_ms <= tick_ms <= last_ms:
                x = self.compute_x(tick_ms)
                painter.line((x, axis_y, x, axis_y + 6), _TEXT_COLOUR)
                self.draw_text(canvas, x, axis_y + 20, f"{tick_ms:g}", "mm")
        self.draw_text(canvas, (self.left + self.right) / 2, _HEIGHT_PX - 22, "Time interval (ms)", "mm")
        self.draw_text(
            canvas, self.left, self.top - 22, self.movie.title.replace("−", "-"), "lm", self.movie.ink
        )
        self.draw_text(canvas, self.spectral_left, self.top - 22, "Spectral", "lm", theme.GREY)
        self.draw_text(canvas, self.spectral_left, axis_y - 12, "Temporal", "lm", theme.GREY)
        y_title = Image.new("RGB", (self.bottom - self.top, 28), _BACKGROUND_COLOUR)
        self.draw_text(y_title, y_title.width / 2, 14, "Centre frequency (Hz)", "mm")
        canvas.paste(y_title.rotate(90, expand=True), (self.left - 90, self.top))

    def draw_frame(
        self, canvas: Image.Image, time_s: float, scales: dict[str, float], profile_movies: list[Movie]
    ) -> None:
        """Draw the image, pitch and formants at `time_s`, with the profiles of `profile_movies`."""
        movie, painter = self.movie, ImageDraw.Draw(canvas)
        index, zero_level = movie.get_frame_index(time_s), 127.5 * movie.is_signed
        levels = zero_level + (np.arange(256) - zero_level) * np.sqrt(movie.peaks[index] / scales["image"])
        colour_table = movie.colours[levels.round().clip(0, 255).astype(int), :3]
        pixels = Image.fromarray(colour_table[movie.frames[index, ::-1][:, self.lags]])
        size = len(self.lags), self.bottom - self.top
        canvas.paste(pixels.resize(size, Image.Resampling.BILINEAR), (self.left, self.top))
        temporal_height = self.temporal_bottom - self.bottom - self.gap
        for source in profile_movies:
            row = source.get_frame_index(time_s)
            ys = self.temporal_bottom - source.temporal[row, self.lags] / scales["temporal"] * temporal_height
            painter.line(list(enumerate(ys.tolist(), self.left)), source.ink, 2)
            xs = self.spectral_left + source.spectral[row] / scales["spectral"] * self.spectral_width
            ys = self.compute_y(np.arange(pixels.height))
            painter.line(list(zip(xs.tolist(), ys.tolist(), strict=True)), source.ink, 2)
        if np.isfinite(pitch_hz := movie.pitches_hz[index]):
            x, y = self.compute_x(1000 / pitch_hz), self.top - 2.0
            painter.polygon([(x, y), (x - 6, y - 10), (x + 6, y - 10)], _TEXT_COLOUR)
            self.draw_text(
                canvas, self.right - 6, self.bottom + self.gap + 16, f"pitch {pitch_hz:.0f} Hz", "rm"
            )
        for formant_hz, channel in zip(movie.formants_hz[index], movie.formant_places[index], strict=True):
            if np.isfinite(formant_hz):
                fraction = float(movie.spectral[index, round(channel)] / scales["spectral"])
                x, y = self.spectral_left + fraction * self.spectral_width + 4, float(self.compute_y(channel))
                painter.polygon([(x, y), (x + 10, y - 6), (x + 10, y + 6)], _TEXT_COLOUR)
                x, y = (x + 14, y) if x + 50 < self.spectral_right else (self.spectral_right - 36, y - 24)
                self.draw_text(canvas, x, y, f"{round(formant_hz, -1):.0f}", "lm")
