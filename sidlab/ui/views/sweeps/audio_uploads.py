"""Uploaded noise recordings and room impulse responses, which an experiment references by path."""

import hashlib
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import streamlit as st

from sidlab.corpora.archives import store_file
from sidlab.errors import ChannelChoiceError, SettingError
from sidlab.experiments import Experiment
from sidlab.io.decoding import read
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server.state import acquire_decode_slot, get_client

_DIRECTORY_PREFIX = "sidlab-recording-"


@dataclass
class RecordingUploads:
    """The file ID and stored path of a client's latest upload, by widget key."""

    files: dict[str, tuple[str, str]] = field(default_factory=dict)


def render_recording_uploader(label: str, key: str) -> str:
    """Render an uploader, and return the stored path of the latest upload under `key`, or ""."""
    client = get_client()
    uploads = client.state[RecordingUploads].files
    file_id, path = uploads.get(key, ("", ""))
    file = st.file_uploader(label, key=f"{key}-uploader")
    if file and file.file_id != file_id:
        content = file.getvalue()
        # Experiments decode the stored file with the default limits, so the client's are enforced here.
        with acquire_decode_slot() as limits:
            try:
                read(content, file.name, limits=limits)
            except ChannelChoiceError as error:
                read(content, file.name, channel=error.channels[0], limits=limits)
        # Earlier uploads are not deleted, because saved runs reference them.
        digest = hashlib.sha256(content).hexdigest()[:16]
        directory = client.get_directory("uploads") / (_DIRECTORY_PREFIX + digest)
        if not directory.exists():
            store_file(directory, Path(file.name).name.lstrip("."), BytesIO(content))
        path = str(next(directory.glob("*"), ""))
        uploads[key] = file.file_id, path
    if path and not file:
        st.caption(f"Using {escape_markdown(Path(path).name)}.")
    return path


def validate_audio_paths(experiment: Experiment) -> None:
    """Raise `SettingError` if a path in `experiment` is empty or, for a guest, is not that guest's upload."""
    client = get_client()
    upload_paths = set(map(str, client.get_directory("uploads").glob(f"{_DIRECTORY_PREFIX}*/*")))
    # Points have resolved settings, whereas an axis may abbreviate a name or give a value in any form.
    for point in experiment.list_points():
        for part in point.settings.iterate_parts():
            path = getattr(part, "path", None)
            if path is not None and (not path or (client.is_guest and str(path) not in upload_paths)):
                raise SettingError("The design needs a recording of its noise or room; upload one")


def strip_upload_directories(experiment: Experiment) -> Experiment:
    """Replace each upload's temporary server path in `experiment` with its file name."""

    def strip_value(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: strip_value(member) for name, member in value.items()}
        if isinstance(value, list):
            return list(map(strip_value, value))
        is_upload = isinstance(value, str) and Path(value).parent.name.startswith(_DIRECTORY_PREFIX)
        return Path(value).name if is_upload else value

    return Experiment.from_dict(strip_value(experiment.to_dict()))
