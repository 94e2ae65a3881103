"""The movie player: auditory images synchronised with their audio."""

from collections.abc import Callable, Sequence
from functools import partial

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.boxes import Box
from sidlab.auditory.export import encode_frame_csv, encode_frame_npz
from sidlab.plots.movie import build_movies
from sidlab.ui.server.serialisation import pack_arrays
from sidlab.ui.server.state import DeferredDownload
from sidlab.ui.widgets.components import get_component_state, mount_component
lazy from sidlab.plots.video import video

DEFAULT_HEIGHT_CSS = "clamp(330px, 100vh - 300px, 640px)"


def render_player(
    hearings: Sequence[Hearing],
    key: str,
    *,
    titles: Sequence[str] = ("",),
    with_difference: bool = False,
    audio_index: int = 0,
    boxes: Sequence[Box] = (),
    highlights: Sequence[tuple[Box, str]] = (),
    log_lags: bool = False,
    start_s: float = 0,
    origin: str = "",
    height: str = DEFAULT_HEIGHT_CSS,
    on_box: Callable[[Box, float], None] = lambda *_: None,
    on_pause: Callable[[float], None] | None = None,
) -> None:
    """Render one movie per hearing, side by side, with a shared colour scale and time.

    Parameters
    ----------
    audio_index
        The index of the hearing whose audio is selected initially.
    boxes, highlights
        Clickable box outlines, and (box, colour) pairs. Changing them does not reload the movie.
    start_s
        The time displayed at the start of the audio.
    origin
        Identifies the source. The playback position persists until this, `start_s` or the duration changes.
    on_box
        Receives the clicked box and the frame's time in seconds.
    on_pause
        Receives the time in seconds at which playback stopped.
    """

    def encode_movies() -> bytes:
        movies = build_movies(hearings, titles, with_difference)
        return pack_arrays({"movies": [vars(movie) for movie in movies]})

    def encode_video(audio_index: float, log_lags: float, start_s: float) -> bytes:
        audio_index = int(audio_index) % len(hearings)
        return video(hearings, titles, with_difference, bool(log_lags), start_s, audio_index)

    content_key = [hearing.digest for hearing in hearings], tuple(titles), with_difference
    if (state := get_component_state(key)).get("content_key") != content_key:
        state["content_key"], state["movie"] = content_key, DeferredDownload(encode_movies)
        state["files"] = {
            "csv": DeferredDownload(partial(encode_frame_csv, hearings), ("time_s",)),
            "npz": DeferredDownload(partial(encode_frame_npz, hearings), ("time_s", "start_s")),
            "mp4": DeferredDownload(encode_video, ("heard", "log_lags", "start_s"), is_slow=True),
        }
    data = {
        "name": key,
        "url": state["movie"].url,
        "files": {extension: download.url for extension, download in state["files"].items()},
        "sound": f"{origin} {start_s}+{hearings[0].audio.duration_s:.2f}",
        "overlay": {
            "boxes": boxes,
            "highlights": [{"box": box, "colour": colour} for box, colour in highlights],
            "logLags": log_lags,
        },
        "start_s": start_s,
        "height": height,
        "heard": audio_index,
    }
    mount_component(
        "player", key, data, box=lambda event: on_box(Box(*event["box"]), event["time_s"]), rest=on_pause
    )
